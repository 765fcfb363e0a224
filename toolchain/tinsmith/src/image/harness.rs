//! Runs an image in a board's harness, for the tests and the soak.

use tinsmith_board::{Board, Error, Firmware, Library};
use tinsmith_bundle::Image;

/// A board runs its target's code, even where its compiler's flags understate the core.
const ANY_CORE: &str = "#define TINSMITH_CORE_ALSO_HAS UINT64_MAX\n";

/// Links firmware that opens an image, in place of the library that was linked into it.
///
/// The harness takes the image for a file of external weights, and macros turn its calls into calls of the image.
pub(crate) fn link_opener(board: &Board, library: Library, image: &Image) -> Result<Firmware, Error> {
    let opener = String::from_utf8(Image::header().contents).expect("it is ASCII");
    let reader =
        |input: &usize| format!("if (input == {input}) return NAME_read_input{input}(user, rows, first, count);\n    ");
    let calls =
        include_str!("harness.h").replace("@READERS@", &String::from_iter(library.fed_inputs.iter().map(reader)));
    let calls = calls.replace("NAME_", &format!("{}_", library.name));
    let (header, weights) = (&[library.header, ANY_CORE, &opener, &calls].concat(), Some(&image.file.contents[..]));
    Firmware::link(board, Library { header, archive: b"!<arch>\n", weights, ..library })
}
