//! Folders of photos as people keep them.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use image::{DynamicImage, GrayImage, ImageBuffer, ImageFormat, Luma, Rgb, RgbImage, Rgba, RgbaImage};
use temper_data::photos::{Depth, Levels, Reading, list, read_classes, read_image, read_images_with};
use tempfile::TempDir;

fn encode(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn write(folder: &Path, name: &str, bytes: &[u8]) {
    fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
    fs::write(folder.join(name), bytes).unwrap();
}

/// Red on the left, blue on the right.
fn flag(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, _| if x < width / 2 { Rgb([255, 0, 0]) } else { Rgb([0, 0, 255]) })
}

/// Adds the EXIF tag that says to turn the picture a quarter clockwise.
fn with_rotation_tag(jpeg: &[u8]) -> Vec<u8> {
    let exif = b"\xff\xe1\x00\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    [&jpeg[..2], exif, &jpeg[2..]].concat()
}

/// The colours of the top left and bottom left pixels of an 8 × 8 reading.
fn left_corners(bytes: &[u8]) -> [[u8; 3]; 2] {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "photo.JPG", bytes);
    let pixels = read_image(&folder.path().join("photo.JPG"), [3, 8, 8]).unwrap();
    [0, 56].map(|at| [0, 64, 128].map(|plane| pixels[plane + at]))
}

#[test]
fn every_kind_of_picture_comes_out_upright_in_its_own_colours() {
    let (red, blue) = ([255, 0, 0], [0, 0, 255]);
    let bordered = RgbImage::from_fn(90, 30, |x, _| if (30..60).contains(&x) { Rgb(red) } else { Rgb(blue) });
    let mut cases = vec![
        (with_rotation_tag(&encode(flag(64, 64), ImageFormat::Jpeg)), [red, blue]),
        (encode(bordered, ImageFormat::Png), [red; 2]),
        (encode(GrayImage::from_pixel(3, 500, Luma([90])), ImageFormat::Jpeg), [[90; 3]; 2]),
        (encode(ImageBuffer::from_pixel(1, 1, Luma([0x8080u16])), ImageFormat::Png), [[128; 3]; 2]),
        (encode(RgbaImage::from_pixel(9, 9, Rgba([0, 0, 255, 128])), ImageFormat::Png), [[127, 127, 255]; 2]),
    ];
    let formats =
        [ImageFormat::Jpeg, ImageFormat::WebP, ImageFormat::Gif, ImageFormat::Bmp, ImageFormat::Tiff];
    cases.extend(formats.map(|format| (encode(flag(64, 48), format), [red; 2])));
    for (number, (bytes, expected)) in cases.iter().enumerate() {
        let found = left_corners(bytes);
        assert!(
            found.concat().iter().zip(expected.concat()).all(|(a, b)| a.abs_diff(b) <= 4),
            "case {number}: {found:?}"
        );
    }
}

#[test]
fn classes_are_the_subfolders_and_leftovers_are_passed_over() {
    let (folder, png) = (TempDir::new().unwrap(), encode(flag(5, 7), ImageFormat::Png));
    for name in ["écureuil/a.PNG", "écureuil/2019/b.png", "chat/c.JPG", "loose.png"] {
        write(folder.path(), name, &png);
    }
    for name in [
        ".DS_Store",
        "chat/Thumbs.db",
        "chat/._c.JPG",
        "__MACOSX/chat/d.png",
        ".git/x/y.png",
        "chat/notes.txt",
    ] {
        write(folder.path(), name, b"not an image");
    }
    let photos = read_classes(folder.path(), 4).unwrap();
    assert_eq!(
        (photos.split.classes, photos.split.train.labels()),
        (vec!["chat".to_owned(), "écureuil".to_owned()], &[0, 1, 1][..])
    );
    assert_eq!(photos.skipped, ["chat/notes.txt", "loose.png"].map(|name| folder.path().join(name)));
    assert_eq!(list(folder.path()).unwrap().images.len(), 4);
}

#[test]
fn train_and_test_folders_are_not_taken_for_classes() {
    let (folder, png) = (TempDir::new().unwrap(), encode(flag(5, 7), ImageFormat::Png));
    for name in ["Train/a/1.png", "Train/b/1.png", "val/b/1.png"] {
        write(folder.path(), name, &png);
    }
    let split = read_classes(folder.path(), 4).unwrap().split;
    assert_eq!((split.classes.len(), split.train.labels(), split.test.labels()), (2, &[0, 1][..], &[1][..]));
    write(folder.path(), "val/c/1.png", &png);
    assert!(
        read_classes(folder.path(), 4).unwrap_err().to_string().contains("its class has no training images")
    );
    assert!(
        read_classes(&folder.path().join("Train/a"), 4)
            .unwrap_err()
            .to_string()
            .contains("at least two subfolders")
    );
}

#[test]
fn a_corrupt_or_enormous_image_is_named() {
    let noisy = || RgbImage::from_fn(64, 64, |x, y| Rgb([(x * y) as u8, (x * 37) as u8, (y * 91) as u8]));
    let (jpeg, png) =
        (with_rotation_tag(&encode(noisy(), ImageFormat::Jpeg)), encode(noisy(), ImageFormat::Png));
    let mut huge = encode(flag(4, 4), ImageFormat::Bmp);
    huge[18..26].copy_from_slice(&[30_000u32.to_le_bytes(); 2].concat());
    let cases = [
        ("cut.jpg", &jpeg[..jpeg.len() * 3 / 4], "truncated"),
        ("cut.png", &png[..png.len() / 2], "cannot be read"),
        ("empty.jpg", &[][..], "cannot be read"),
        ("phone.HEIC", b"\0\0\0\x18ftypheic", "cannot be read"),
        ("huge.bmp", &huge, "30000 × 30000 pixels"),
    ];
    for (name, bytes, words) in cases {
        let folder = TempDir::new().unwrap();
        write(folder.path(), "a/good.png", &png);
        write(folder.path(), &format!("b/{name}"), bytes);
        let message = read_classes(folder.path(), 8).unwrap_err().to_string();
        assert!(message.contains(name) && message.contains(words), "{message:?} does not say {words:?}");
    }
}

/// The TIFF files are from `scripts/make_reader_fixtures.py`.
#[test]
fn scientific_formats_come_out_in_their_own_colours() {
    let cases: [(&[u8], _); 5] = [
        (include_bytes!("../fixtures/palette.tif"), [[255, 0, 0], [0, 0, 255]]),
        (include_bytes!("../fixtures/grey-alpha.tif"), [[90; 3], [255; 3]]),
        (include_bytes!("../fixtures/float.tif"), [[51; 3], [204; 3]]),
        (b"P2 1 1 100 20\n", [[51; 3]; 2]),
        (b"P6 1 1 255 \x01\x02\x03", [[1, 2, 3]; 2]),
    ];
    for (number, (bytes, expected)) in cases.into_iter().enumerate() {
        assert_eq!(left_corners(bytes), expected, "case {number}");
    }
}

#[test]
fn deep_images_share_the_training_images_scale() {
    let folder = TempDir::new().unwrap();
    let halves = |top: u16, bottom: u16| {
        encode(ImageBuffer::from_fn(4, 4, |_, y| Luma([if y < 2 { top } else { bottom }])), ImageFormat::Png)
    };
    write(folder.path(), "train/dim/1.png", &halves(18, 38));
    write(folder.path(), "train/bright/1.png", &halves(120, 38));
    write(folder.path(), "test/dim/1.png", &halves(58, 4000));
    let split = read_classes(folder.path(), 4).unwrap().split;
    let corners = |image: &[u8]| [image[0], image[12]];
    assert_eq!(
        [split.train.image(0), split.train.image(1), split.test.image(0)].map(corners),
        [[255, 50], [0, 50], [100, 255]]
    );
    let dim = [folder.path().join("train/dim/1.png")];
    assert_eq!(
        read_images_with(
            &dim,
            Reading { depth: Depth::Of(split.train.levels()), ..Reading::of_shape([3, 4, 4]) }
        )
        .unwrap(),
        split.train.image(1)
    );
    assert!(read_image(&dim[0], [3, 4, 4]).unwrap_err().to_string().contains("would come out blank"));

    let scans = TempDir::new().unwrap();
    ["a/1.tif", "b/1.tif"]
        .iter()
        .for_each(|name| write(scans.path(), name, include_bytes!("../fixtures/signed.tif")));
    let train = read_classes(scans.path(), 4).unwrap().split.train;
    assert_eq!(
        (train.levels(), corners(train.image(0))),
        (Some(Levels { black: -1000.0, white: 400.0 }), [0, 255])
    );
}

#[test]
fn parts_are_known_by_their_usual_names() {
    let classes = |names: &[&str]| {
        let folder = TempDir::new().unwrap();
        names.iter().for_each(|name| {
            write(folder.path(), &format!("{name}/1.png"), &encode(flag(2, 2), ImageFormat::Png))
        });
        let split = read_classes(folder.path(), 2).map_err(|error| error.to_string())?.split;
        Ok::<_, String>((split.classes.join(" "), split.test.len()))
    };
    assert_eq!(classes(&["training_set/cat", "training_set/dog", "test_set/cat"]), Ok(("cat dog".into(), 1)));
    assert_eq!(
        classes(&[
            "seg_train/seg_train/a",
            "seg_train/seg_train/b",
            "seg_test/seg_test/a",
            "seg_pred/seg_pred"
        ]),
        Ok(("a b".into(), 1))
    );
    assert_eq!(classes(&["car", "train", "steam_train/2019"]), Ok(("car steam_train train".into(), 0)));
    assert!(classes(&["Training", "Testing"]).unwrap_err().contains("are parts of a data set"));
}
