//! Folders of photos as people keep them.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use image::{DynamicImage, GrayImage, ImageBuffer, ImageFormat, Luma, Rgb, RgbImage, Rgba, RgbaImage};
use temper_data::photos::{list, read_classes, read_image};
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
