//! Downloads from a server on the loopback address that misbehaves in each way.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use temper_data::Error;
use temper_data::download::{Download, DownloadFailure, RemoteFile};
use temper_data::tables::UciTable;
use tempfile::TempDir;

/// The SHA-256 of "abc", from FIPS 180-2.
const CHECKSUM: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const HEADER: &str = "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n";

/// Answers one request with `answer`, then hangs up or stays silent until the client does.
fn serve(answer: String, hang_up: bool) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream.write_all(answer.as_bytes()).ok();
        if !hang_up {
            stream.read_to_end(&mut Vec::new()).ok();
        }
    });
    url
}

/// Answers requests for the paths of `files` with their bytes, and all others with 404.
fn serve_files(files: Vec<(&'static str, Vec<u8>)>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let request = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let found = files.iter().find(|(path, _)| request[0].split(' ').nth(1) == Some(path));
            let (status, body) = found.map_or(("404 Not Found", &[][..]), |(_, bytes)| ("200 OK", bytes));
            write!(
                stream,
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            )
            .ok();
            stream.write_all(body).ok();
        }
    });
    url
}

#[test]
fn a_uci_table_comes_from_its_archive_or_else_from_the_legacy_address() {
    let zipped = |name: &str, text: &str| {
        let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
        archive.finish().unwrap().into_inner()
    };
    let rooms = "-64\t-56\t-61\t-66\t-71\t-82\t-81\t1\n".repeat(2000);
    let current = "/static/public/422/wireless+indoor+localization.zip";
    let legacy = ("/ml/machine-learning-databases/00422/wifi_localization.txt", rooms.clone().into_bytes());
    let sites = [
        vec![(current, zipped("wifi_localization.txt", &rooms))],
        vec![legacy.clone()],
        vec![(current, b"<html>Moved</html>".to_vec()), legacy],
    ];
    for files in sites {
        let folder = TempDir::new().unwrap();
        let table = UciTable::WIFI.download_from(&serve_files(files), folder.path(), |_, _| {}).unwrap();
        assert_eq!((table.rows(), fs::read_dir(&folder).unwrap().count()), (2000, 1));
    }

    let folder = TempDir::new().unwrap();
    let site = serve_files(vec![
        ("/static/public/186/wine+quality.zip", zipped("winequality-white.csv", "1;2")),
        ("/ml/machine-learning-databases/wine-quality/winequality-white.csv", b"1;2".to_vec()),
    ]);
    let message =
        UciTable::WINE_QUALITY.download_from(&site, folder.path(), |_, _| {}).unwrap_err().to_string();
    assert!(message.contains("checksum") && fs::read_dir(&folder).unwrap().count() == 0, "{message}");
}

fn download(mirrors: Vec<String>) -> Download {
    let file = RemoteFile { name: "letters.txt".into(), bytes: 3, sha256: Some(CHECKSUM.into()) };
    Download { mirrors, files: vec![file], patience: Duration::from_secs(2) }
}

#[test]
fn a_file_is_fetched_once_from_the_first_mirror_that_has_it() {
    let (folder, mut progress) = (TempDir::new().unwrap(), Vec::new());
    let mirrors = vec![serve(format!("{HEADER}abd"), true), serve(format!("{HEADER}abc"), true)];
    download(mirrors).fetch(folder.path(), |done, total| progress.push((done, total))).unwrap();
    assert_eq!(fs::read_to_string(folder.path().join("letters.txt")).unwrap(), "abc");
    assert_eq!((progress.last(), fs::read_dir(&folder).unwrap().count()), (Some(&(3, 3)), 1));
    download(Vec::new()).fetch(folder.path(), |_, _| panic!("fetched again")).unwrap();
}

#[test]
fn a_failure_leaves_nothing_and_says_which_files_to_put_where() {
    let endless = format!("HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n{}", "abc".repeat(1000));
    type Expected = fn(&DownloadFailure) -> bool;
    let cases: [(String, bool, Expected); 6] = [
        (format!("{HEADER}ab"), true, |cause| matches!(cause, DownloadFailure::Cut(2))),
        (format!("{HEADER}abd"), true, |cause| matches!(cause, DownloadFailure::Checksum { .. })),
        (format!("{HEADER}a"), false, |cause| matches!(cause, DownloadFailure::Stalled)),
        (String::new(), false, |cause| matches!(cause, DownloadFailure::Stalled)),
        (endless, false, |cause| matches!(cause, DownloadFailure::Checksum { .. })),
        ("HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n".into(), true, |cause| {
            cause.to_string().contains("404")
        }),
    ];
    for (answer, hang_up, expected) in cases {
        let folder = TempDir::new().unwrap();
        let error = download(vec![serve(answer, hang_up)]).fetch(folder.path(), |_, _| {}).unwrap_err();
        assert!(matches!(&error, Error::Download { cause, .. } if expected(cause)), "{error}");
        assert!(error.to_string().contains(&format!("Put letters.txt in {}", folder.path().display())));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}
