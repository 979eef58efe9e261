//! Reading tables.

use std::io::{Cursor, Write};

use proptest::prelude::*;
use temper_data::table::{Naming, Table};

use crate::gzip;

const CLEAN: &str = "a,b,c,y\n1.5,-2,30,1\n2.25,4,,2\n-0.125,8,10,2\n1000.5,16,20,1\n";

fn read(bytes: impl AsRef<[u8]>) -> Table {
    Table::from_bytes(bytes.as_ref(), "t")
        .unwrap_or_else(|error| panic!("{error}: {:?}", String::from_utf8_lossy(bytes.as_ref())))
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    Table::from_bytes(bytes.as_ref(), "t").unwrap_err().to_string()
}

fn names(table: &Table) -> Vec<&str> {
    table.columns().iter().map(|column| column.name()).filter(|name| !name.starts_with("column ")).collect()
}

fn texts(table: &Table, column: usize) -> Vec<String> {
    (0..table.rows()).map(|row| table.columns()[column].text(row).unwrap_or_default().into_owned()).collect()
}

fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(text.as_bytes()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn the_clean_table_has_its_numbers() {
    let table = read(CLEAN);
    assert_eq!((names(&table), table.rows()), (vec!["a", "b", "c", "y"], 4));
    assert_eq!(table.columns()[0].numbers(), [1.5, 2.25, -0.125, 1000.5]);
    assert!(table.columns()[2].numbers()[1].is_nan());
    assert_ne!(table.digest(), read(CLEAN.replace("16", "17")).digest());
}

#[test]
fn text_as_people_save_it_gives_the_clean_table() {
    let (semicolons, gaps) = (CLEAN.replace(',', ";").replace('.', ","), CLEAN.replace(",,", ",NA,"));
    let variants = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " | "),
        CLEAN.replace(',', ", "),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.replace(",,", ",?,").replace("1000.5", "\"1,000.50\"").replace("-2", "−2"),
        gaps.replace(',', "   ").replace('\n', " \n  "),
        format!("My measurements, in full\n{}", gaps.replace(',', " ").replacen("a ", "a\t", 1))
            .replace(", in", " of today in"),
        format!("# {gaps}"),
        format!("# {}", gaps.replace(',', " ")),
        format!("Measurements,,,\nMade on,2024-01-02,,\n,,,\n{}\n,,,\n", CLEAN.replace("2\n", "2\n\n")),
        format!("sep=;\n{semicolons}"),
        format!("Messwerte, März\n\n{}", semicolons.replace("1000,5", "1.000,5 €")),
        semicolons.replace("1000", "1\u{a0}000").replace("-2", "2-"),
    ];
    let utf16 = Vec::from_iter(format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes));
    let zipped = zip(&[("README.txt", "x"), ("d/t.csv", CLEAN), ("__MACOSX/d/._t.csv", "x")]);
    for variant in variants.map(String::into_bytes).into_iter().chain([utf16, gzip(CLEAN.as_bytes()), zipped])
    {
        let (table, text) = (read(&variant), String::from_utf8_lossy(&variant));
        assert_eq!(
            (names(&table), table.digest()),
            (vec!["a", "b", "c", "y"], read(CLEAN).digest()),
            "{text:?}"
        );
    }
}

#[test]
fn every_other_format_gives_it_too() {
    let body = CLEAN.split_once('\n').unwrap().1;
    let libsvm =
        "1 1:1.5 2:-2 3:30\n2 1:2.25 2:4 3:nan # a comment\n2 3:10 1:-0.125 2:8\n1 1:1000.5 2:16 3:20";
    let files: [&[u8]; 10] = [
        body.as_bytes(),
        &body.replace(',', ";").replace('.', ",").into_bytes(),
        &format!("A title\n{body}").into_bytes(),
        libsvm.as_bytes(),
        include_bytes!("../fixtures/rows.npy"),
        include_bytes!("../fixtures/columns.npy"),
        include_bytes!("../fixtures/xy.npz"),
        include_bytes!("../fixtures/xy.mat"),
        include_bytes!("../fixtures/one-hot.mat"),
        include_bytes!("../fixtures/titled.xlsx"),
    ];
    for (index, file) in files.into_iter().enumerate() {
        assert_eq!(read(file).digest(), read(CLEAN).digest(), "file {index}");
    }
    assert_eq!(names(&read(files[9])), ["a", "b", "c", "y"]);
    assert_eq!(texts(&read(include_bytes!("../fixtures/words.npz")), 3), ["é", "b", "b", "é"]);
    let (first, second) = libsvm.split_once("comment").unwrap();
    assert_eq!(read(zip(&[("batch10.dat", second), ("batch9.dat", first)])).digest(), read(CLEAN).digest());
    assert_eq!(read("1 2:5\n0 1:3\n").columns()[0].numbers(), [0.0, 3.0]);
    for file in &files[4..] {
        assert!(Table::from_bytes(&file[..file.len() - 30], "t").is_err());
    }
}

#[test]
fn words_and_spellings_are_kept() {
    let latin = b"gr\xf6\xdfe,caf\xe9\n1,cr\xe8me br\xfbl\xe9e\n2,th\xe9 \xe0 la menthe\n";
    for table in [read("größe,café\n1,crème brûlée\n2,thé à la menthe\n"), read(latin)] {
        assert_eq!(
            (names(&table), texts(&table, 1)),
            (vec!["größe", "café"], vec!["crème brûlée".into(), "thé à la menthe".into()])
        );
    }
    assert_eq!(texts(&read("x,y\n1,007\n2,+1\n3,\"a,\"\"b\"\"\"\n"), 1), ["007", "+1", "a,\"b\""]);
}

#[test]
fn headers_are_told_from_data() {
    let has_header = |text: &str| read(text).naming() == Naming::Header;
    assert!(has_header("colour,size\nred,small\nblue,small\nred,large\n"));
    assert!(!has_header("red,small\nblue,small\nred,large\n"));
    assert!(has_header("0,1,2\n0.5,7,1\n3,2,0\n"));
    assert!(has_header("2019,2020,2021,kind\n5,7,1,a\n3,2,0,a\n"));
    assert!(!has_header("1,2,3,rare\n5,7,1,a\n3,2,0,a\n"));
    assert!(!has_header("?,?,?,a\n5,7,1,a\n3,2,0,a\n"));
    assert_eq!(read("x\n1,5\n2,25\n").columns()[0].numbers(), [1.5, 2.25]);
}

#[test]
fn bad_tables_are_named() {
    for (text, words) in [
        ("", "the table is empty"),
        ("\n,,\n", "the table is empty"),
        ("a,b,c\n", "the table is empty"),
        ("a,b,c\r\n1,2,3\r\n\r\n4,5\r\n6,7,8\r\n", "line 4 has 2 cells, but the other rows have 3"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1 has 2 cells"),
        ("a,b\n3,4,5\n6,7,8\n", "line 1 has 2 cells"),
        ("1,2,3\n4,5,6\n7,8,9,10", "line 3 has 4 cells"),
        ("a;b\n1,234;5\n2,345;6\n", "line 2, `a`: the mark in 1,234 could stand before"),
        ("1 1:2 2:3 3:1\n1 1:2 1:3 2:1\n", "line 2: the index 1 comes twice"),
        ("1 1:2 99999999999:3\n", "too large"),
        ("\u{1}\0\0\0\u{2}", "it is not a table"),
    ] {
        assert!(refusal(text).contains(words), "{text:?}: {}", refusal(text));
    }
    assert!(refusal(zip(&[("a.csv", CLEAN), ("b.csv", CLEAN)])).contains("such as a.csv and b.csv"));
    assert!(refusal("1,".repeat(100_001) + "1").contains("too large"));
    let packed = gzip(CLEAN.as_bytes());
    assert!(refusal(&packed[..packed.len() - 12]).contains("it cannot be read"));
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn numbers_come_back_in_any_dialect(
        rows in prop::collection::vec(prop::array::uniform3(-1e6..1e6f64), 1..12),
        (separator, mark) in prop::sample::select(&[(",", "."), (";", ","), (";", "."), ("\t", ","), ("  ", ".")]),
        header: bool,
    ) {
        let line = |row: &[f64; 3]| row.map(|value| format!("{value:.8}").replace('.', mark)).join(separator);
        let lines = header.then(|| ["a", "b", "c"].join(separator)).into_iter().chain(rows.iter().map(line));
        let table = read(Vec::from_iter(lines).join("\n"));
        prop_assert_eq!((table.rows(), table.columns().len()), (rows.len(), 3));
        for (column, place) in table.columns().iter().zip(0..) {
            prop_assert!(column.numbers().iter().zip(&rows).all(|(found, row)| (found - row[place]).abs() < 1e-7));
        }
    }

    #[test]
    fn no_text_panics(text in "[-0-9a-c,;:.# \t\n\r\"?]{0,60}") {
        if let Ok(table) = Table::from_bytes(text.as_bytes(), "t") {
            prop_assert!(table.columns().iter().all(|column| column.numbers().len() == table.rows()));
            temper_data::dataset::Dataset::new(table, &Default::default(), None).ok();
        }
    }
}
