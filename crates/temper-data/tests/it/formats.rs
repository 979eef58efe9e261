//! Workbooks, Parquet, ARFF and arrays. The files are from `scripts/make_reader_fixtures.py`.

use std::path::{Path, PathBuf};

use temper_data::dataset::{Dataset, TargetColumn};
use temper_data::table::{Kind, Options, Table};

const SALES: &str =
    "soil,day,sold\nclay,2020-01-02,1.5\nclay,2020-02-29,2\nsand,2021-12-31,30\nsand,1999-03-04,4.25\n";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn table(text: &str) -> Table {
    Table::from_bytes(text.as_bytes(), "t").unwrap()
}

fn dataset(name: &str, target: &str) -> temper_data::Result<Dataset> {
    Dataset::read(&fixture(name), &Options::default(), &TargetColumn::Name(target.into()), None)
}

#[test]
fn every_format_has_the_same_days_and_merged_cells_hold_for_all_their_rows() {
    // Excel's own numbers for these days.
    assert_eq!(table(SALES).columns()[1].numbers(), [43832.0, 43890.0, 44561.0, 36223.0]);
    for name in ["sales-1904.xlsx", "sales.xls", "sales.ods", "sales.parquet", "sales-indexed.parquet"] {
        let found = dataset(name, "sold").unwrap();
        assert_eq!(found.table().digest(), table(SALES).digest(), "{name}: {:?}", found.table());
        assert_eq!(found.table().schema().columns[1].kind, Kind::Date, "{name}");
    }
}

#[test]
fn the_sheet_is_the_named_one_or_the_one_with_the_target_or_the_largest() {
    let first_name = |sheet: Option<&str>| {
        let options = Options { sheet: sheet.map(String::from), ..Options::default() };
        Table::read_with(&fixture("sales-1904.xlsx"), &options)
            .map(|table| table.columns()[0].name().to_owned())
    };
    assert_eq!([None, Some("sheet"), Some("2")].map(|sheet| first_name(sheet).unwrap()), ["p", "soil", "p"]);
    assert!(first_name(Some("Data")).unwrap_err().to_string().ends_with("there are `Sheet`, `Larger`"));
    assert!(dataset("sales-1904.xlsx", "sold").unwrap().describe().contains("skipped: XFD1000000"));
}

#[test]
fn a_damaged_parquet_file_is_an_error() {
    let bytes = std::fs::read(fixture("sales.parquet")).unwrap();
    assert!(Table::from_bytes(&bytes[..bytes.len() - 9], "t").unwrap_err().to_string().contains("Parquet"));
}

#[test]
fn arff_has_its_declared_columns_in_dense_and_sparse_rows() {
    let head = "% it's a comment\n@RELATION r\n@attribute 'the size' NUMERIC\n@ATTRIBUTE grade{1,2,NA}\n@attribute kind {'a, b',c}\n@data\n";
    let dense = table(&format!("{head}1.5,1,'a, b'\n% another\n?, NA, c\n0,2,c\n"));
    let sparse = table(&format!("{head}{{0 1.5}}\n{{0 ?, 1 NA,2 c}}\n{{1 2, 2 'c'}}\n"));
    assert_eq!(dense.digest(), sparse.digest());
    let texts =
        |place: usize| Vec::from_iter((0..3).map(|row| dense.columns()[place].text(row).unwrap_or_default()));
    assert_eq!([texts(0), texts(1), texts(2)], [["1.5", "", "0"], ["1", "NA", "2"], ["a, b", "c", "c"]]);
    assert_eq!(dense.columns()[0].name(), "the size");
    let ragged = Table::from_bytes(format!("{head}1,2\n").as_bytes(), "t").unwrap_err();
    assert!(ragged.to_string().contains("line 7 has 2 cells"), "{ragged}");
}

#[test]
fn a_matlab_files_targets_are_found_whatever_their_name_and_type() {
    let found = dataset("classes.mat", "-1").unwrap();
    assert!(found.describe().starts_with("3 rows, 2 features, target `classes`"), "{}", found.describe());
    assert_eq!(found.amounts(&[0, 1, 2]), [70000.0, 2.0, 2.0]);
    let unclear = dataset("unclear.mat", "-1").unwrap_err().to_string();
    assert!(unclear.contains("which of `u`, `v` holds the targets"), "{unclear}");
    assert_eq!(dataset("unclear.mat", "v").unwrap().amounts(&[1]), [3.0]);
}

#[test]
fn a_quote_in_a_libsvm_comment_loses_no_row() {
    assert_eq!(table("1 1:2 # a \"quote\n0 1:3\n1 1:4\n").columns()[0].numbers(), [2.0, 3.0, 4.0]);
}
