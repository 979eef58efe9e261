//! Downloads from a server on the loopback address that misbehaves in each way.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use temper_data::Error;
use temper_data::download::{Download, DownloadFailure, RemoteFile};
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
