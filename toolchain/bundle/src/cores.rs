//! What a multi-core library adds: the declaration of `parallel_for` and, on a hosted target, a pthreads definition.

use crate::{Bundle, File};

/// The Linux boards use this same source.
const PTHREADS: &str = include_str!("pthreads.h");

impl Bundle {
    pub(crate) fn parallel_declarations(&self) -> String {
        let (name, upper, cores) = (&self.name, self.name.as_str().to_ascii_uppercase(), self.cores);
        if cores == 1 {
            return String::new();
        }
        format!(
            "
/* The program defines this. It calls task(context, index) once for each index from 0 to count - 1, on any cores and in
 * any order, and returns when all have. Tasks must see what the caller wrote, and the caller what they wrote. `count`
 * is from 1 to {upper}_CORES. A task needs no more stack than {upper}_STACK_SIZE. */
void {name}_parallel_for(void (*task)(void *context, int index), void *context, int count);
#define {upper}_CORES {cores}
"
        )
    }

    pub(crate) fn pthreads_file(&self) -> Option<File> {
        let (name, banner) = (&self.name, self.banner());
        let source =
            format!("/* {banner} */\n#include \"{name}.h\"\n\n#define PARALLEL_FOR {name}_parallel_for\n\n{PTHREADS}");
        (self.cores > 1 && self.target.hosted).then(|| File::new(format!("{name}_pthreads.c"), source))
    }
}
