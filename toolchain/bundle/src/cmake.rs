//! `NAME.cmake`. It finds the other files beside itself, so no path is written into it and a bundle can be moved.

use crate::Bundle;

impl Bundle {
    pub fn cmake(&self) -> String {
        let (name, banner) = (&self.name, self.banner());
        // Only the linker knows the addresses on which erratum 843419 depends.
        let options = if self.core.may_be_cortex_a53() {
            "\n    INTERFACE_LINK_OPTIONS \"LINKER:--fix-cortex-a53-843419\""
        } else {
            ""
        };
        format!(
            r#"# {banner}
#
#   include(path/to/{name}.cmake)
#   target_link_libraries(firmware PRIVATE tinsmith::{name})

if(NOT TARGET tinsmith::{name})
  add_library(tinsmith::{name} STATIC IMPORTED GLOBAL)
  set_target_properties(tinsmith::{name} PROPERTIES
    IMPORTED_LOCATION "${{CMAKE_CURRENT_LIST_DIR}}/lib{name}.a"
    IMPORTED_LINK_INTERFACE_LANGUAGES C{options}
    INTERFACE_INCLUDE_DIRECTORIES "${{CMAKE_CURRENT_LIST_DIR}}")
endif()
"#
        )
    }
}
