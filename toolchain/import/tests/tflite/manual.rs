//! The manual's tables of operators are the importers' own.

use std::fs;
use std::path::Path;

#[test]
fn the_tables_of_operators_are_fresh() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/operators.md");
    let page = fs::read_to_string(&path).unwrap();
    let fresh = tinsmith_import::manual_tables().into_iter().fold(page.clone(), |page, (format, table)| {
        let (start, end) = (format!("<!-- generated: {format} -->\n"), "<!-- end -->");
        let (before, rest) = page.split_once(&start).expect(format);
        format!("{before}{start}{table}{end}{}", rest.split_once(end).unwrap().1)
    });
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, fresh).unwrap();
    } else {
        assert!(page == fresh, "docs/operators.md is stale; run this test with UPDATE_DOCS=1");
    }
}
