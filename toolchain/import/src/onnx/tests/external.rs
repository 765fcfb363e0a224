//! External data comes from within the model's folder, or not at all.

use std::fs;

use tempfile::TempDir;

use super::Fixture;

#[test]
fn only_files_within_the_folder_are_read() {
    let (root, mut fixture) = (TempDir::new().unwrap(), Fixture::named("external_data"));
    let whole = fixture.import().unwrap();
    let (folder, outside) = (root.path().join("my model"), root.path().join("outside.bin"));
    let weights = fs::read(fixture.options.folder.replace(folder.clone()).unwrap().join("weights.bin")).unwrap();
    fs::create_dir_all(folder.join("data")).unwrap();
    fs::write(folder.join("data/weights.bin"), &weights).unwrap();
    fs::write(folder.join("short.bin"), &weights[..10]).unwrap();
    fs::write(&outside, &weights).unwrap();

    let mut import = |location: &str| {
        let changed = fixture.change(|graph| {
            let entries = graph.initializers.iter_mut().flat_map(|stored| &mut stored.external);
            entries.filter(|entry| entry.key == "location").for_each(|entry| entry.value = location.to_owned());
        });
        changed.import().map_err(|error| error.to_string())
    };
    assert_eq!(import("./data/weights.bin"), Ok(whole));
    for location in ["../outside.bin", outside.to_str().unwrap(), "data"] {
        assert!(import(location).unwrap_err().ends_with("must be in a file within the model's folder"), "{location}");
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, folder.join("link.bin")).unwrap();
        assert!(import("link.bin").unwrap_err().ends_with("must be in a file within the model's folder"));
    }
    assert!(import("short.bin").unwrap_err().ends_with("of \"short.bin\", but that file is too short"));
    assert!(import("lost.bin").unwrap_err().contains("\"lost.bin\", beside the model, which cannot be read"));
}
