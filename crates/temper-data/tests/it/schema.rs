//! What a training table is taken to mean, and the keys that say otherwise.

use std::collections::BTreeMap;

use proptest::prelude::*;
use temper_data::dataset::{Dataset, TargetColumn, Task};
use temper_data::table::{DateOrder, Decimal, Header, Kind, Naming, Options, Role, Separator, date_text};

pub fn file(text: &str) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn read_as(text: &str, options: &Options, target: &str, task: Option<Task>) -> Result<Dataset, String> {
    Dataset::read(file(text).path(), options, &TargetColumn::Name(target.into()), task)
        .map_err(|error| error.to_string())
}

fn read_with(text: &str, options: &Options) -> Result<Dataset, String> {
    read_as(text, options, "-1", None)
}

#[track_caller]
pub fn read(text: &str) -> Dataset {
    read_with(text, &Options::default()).unwrap()
}

#[track_caller]
fn assert_refused(text: &str, words: &[&str]) {
    let message = read_with(text, &Options::default()).map(|found| found.describe()).unwrap_err();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

/// A table of `cells`, beside a feature and a target that nothing is wrong with.
fn around(cells: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let rows = cells
        .into_iter()
        .enumerate()
        .map(|(row, cell)| format!("{cell};{};{}\n", row % 7, ["no", "yes"][row % 2]));
    "x;other;y\n".to_owned() + &String::from_iter(rows)
}

fn numbers(dataset: &Dataset) -> &[f64] {
    dataset.table().columns()[0].numbers()
}

fn texts(dataset: &Dataset) -> Vec<String> {
    let column = &dataset.table().columns()[0];
    (0..dataset.table().rows()).map(|row| column.text(row).unwrap_or_default().into_owned()).collect()
}

fn kind_and_role(dataset: &Dataset) -> (Kind, Role) {
    let column = &dataset.table().schema().columns[0];
    (column.kind, column.role)
}

#[test]
fn a_decimal_mark_is_proved_or_asked_for() {
    assert_eq!(numbers(&read(&around(["900", "51.110", "1,5"]))), [900.0, 51110.0, 1.5]);
    assert_eq!(numbers(&read(&around(["900", "51.110", "1.5"]))), [900.0, 51.11, 1.5]);
    assert_eq!(numbers(&read("x;y\n900;1,5\n51.110;2,5\n")), [900.0, 51110.0]);
    assert_eq!(numbers(&read("x,y\n900,1\n51.110,2\n")), [900.0, 51.11]);
    let ambiguous = around(["900", "51.110"]);
    assert_refused(&ambiguous, &["line 3, `x`", "51.110", "`decimal`"]);
    let options = Options { decimal: Some(Decimal::Comma), ..Options::default() };
    assert_eq!(numbers(&read_with(&ambiguous, &options).unwrap()), [900.0, 51110.0]);
}

#[test]
fn dates_are_the_same_days_however_they_are_written() {
    for cells in [
        ["2020-03-04", "2020-03-14"],
        ["04/03/2020", "14/03/2020"],
        ["3/4/2020", "3/14/2020"],
        ["3/4/20", "3/14/20"],
        ["4.3.2020", "14.3.2020"],
        ["4 Mar 2020", "14-MAR-20"],
        ["March 4, 2020", "Mar 14 2020"],
        ["20200304", "20200314"],
        ["2020-03-04T00:00:00Z", "2020-03-14 02:00:00+02:00"],
        ["2020/03/04 12:00 AM", "2020/03/14 00:00"],
    ] {
        assert_eq!(numbers(&read(&around(cells))), [43894.0, 43904.0], "{cells:?}");
    }
    assert_eq!(numbers(&read(&around(["2020-03-04 18:00", "06:00:00"]))), [43894.75, 0.25]);
    assert_eq!(numbers(&read(&around(["04.03.2020", "05.03.2020"]))), [43894.0, 43895.0]);
    let ambiguous = around(["03/03/2020", "03/04/2020"]);
    assert_refused(&ambiguous, &["line 3, `x`", "03/04/2020", "`date_order`"]);
    let options = Options { date_order: Some(DateOrder::MonthFirst), ..Options::default() };
    assert_eq!(numbers(&read_with(&ambiguous, &options).unwrap()), [43893.0, 43894.0]);
    assert_refused(
        &around((1..=20).map(|day| format!("2021-02-{}", day + 9))),
        &["line 21", "2021-02-29", "not a date"],
    );
    assert_eq!(kind_and_role(&read(&around(["1.2.10", "1.3.11"]))).0, Kind::Category);
}

#[test]
fn labels_are_one_if_only_case_spacing_or_notation_differs() {
    assert_eq!(
        texts(&read(&around(["paris.", "Paris ", "Paris", "Rome"]))),
        ["Paris", "Paris", "Paris", "Rome"]
    );
    assert_eq!(
        texts(&read(&around(["True", "1", "0", "FALSE", "true"]))),
        ["True", "True", "0", "0", "True"]
    );
    assert_eq!(texts(&read(&around(["AA", "Aa", "aa"]))), ["AA", "Aa", "aa"]);
    assert_eq!(texts(&read(&around(["01234", "1234", "99999"]))), ["01234", "1234", "99999"]);
    let classes = |task| {
        let found =
            read_as("x,y\n1,1.1\n2,1.10\n3,1.0\n4,1\n5,01\n", &Options::default(), "y", task).unwrap();
        found.classes().map(<[_]>::to_vec)
    };
    assert_eq!(classes(Some(Task::Classification)).unwrap(), ["01", "1.0", "1.1", "1.10"]);
    assert_eq!(classes(None), classes(Some(Task::Classification)));
    assert_eq!(classes(Some(Task::Regression)), None);
}

#[test]
fn markers_are_missing_only_where_they_are_no_words() {
    assert_eq!(texts(&read(&around(["Na", "K", "NA", "None", "-"]))), ["Na", "K", "", "None", "-"]);
    assert_eq!(texts(&read(&around(["\"NA\"", "Europe", "Asia"]))), ["NA", "Europe", "Asia"]);
    assert_eq!(texts(&read(&around(["NA", "EU", "AS"]))), ["NA", "EU", "AS"]);
    assert_eq!(texts(&read(&around(["NA", "\"EU\"", "\"AS\""]))), ["", "EU", "AS"]);
    assert_eq!(texts(&read(&around(["-", "-", "-", "\"na\"", "15", "7"]))), ["", "", "", "", "15", "7"]);

    assert_eq!(texts(&read("x,age,y\nNA,NA,1\nAM,5,2\nLP,6,1\n")), ["", "AM", "LP"]);

    let continents = "x,y\n1,NA\n2,EU\n3,AS\n";
    assert_refused(continents, &["line 2, `y`: NA", "`missing`"]);
    let missing = |markers: &[&str]| Options {
        missing: Some(markers.iter().map(|marker| (*marker).into()).collect()),
        ..Options::default()
    };
    assert_eq!(read_with(continents, &missing(&[])).unwrap().classes().unwrap(), ["AS", "EU", "NA"]);
    assert_eq!(read_with(continents, &missing(&["NA"])).unwrap().classes().unwrap(), ["AS", "EU"]);
    assert_eq!(
        texts(&read_with(&around(["-999.0", "n.d.", "5", "6"]), &missing(&["-999", "n.d."])).unwrap()),
        ["", "", "5", "6"]
    );
}

#[test]
fn words_among_numbers_are_codes_or_an_error() {
    let every = |step: usize, word: fn(usize) -> String| {
        around((0..80).map(|row| if row % step == 0 { word(row) } else { (37 * row).to_string() }))
    };
    assert_eq!(
        kind_and_role(&read(&every(4, |row| format!("PC {row}")))),
        (Kind::Category, Role::Identifier)
    );
    assert_refused(&every(2, |_| "refused".into()), &["line 2, `x`: \"refused\"", "`missing`", "`types`"]);
    let types = BTreeMap::from([("X".to_owned(), Kind::Category)]);
    let typed =
        read_with(&every(40, |_| "refused".into()), &Options { types, ..Options::default() }).unwrap();
    assert_eq!(kind_and_role(&typed), (Kind::Category, Role::Feature));
    let ignore = |name: &str| Options { ignore: vec![TargetColumn::Name(name.into())], ..Options::default() };
    assert_eq!(
        kind_and_role(&read_with(&every(2, |_| "refused".into()), &ignore("x")).unwrap()).1,
        Role::Ignored
    );
    assert!(
        read_with(&around([1, 2]), &ignore("othre"))
            .unwrap_err()
            .ends_with("`ignore`; the nearest name is `other`")
    );
}

#[test]
fn counters_are_no_features_whatever_their_name() {
    let role = |text: &str| kind_and_role(&read(text)).1;
    assert_eq!(role(&around(1..=40)), Role::Identifier);
    assert_eq!(role(&around((500..550).rev().filter(|number| number % 5 > 0))), Role::Identifier);
    assert_eq!(role(&around([7, 9000, 31]).replacen('x', "PassengerId", 1)), Role::Identifier);
    assert_eq!(role(&around(1..=40).replacen("\n7;", "\n;", 1)), Role::Identifier);
    assert_eq!(role(&around(1980..2020)), Role::Feature);
    assert_eq!(role(&around((1..=40).map(|number| number * number))), Role::Feature);
    let types = BTreeMap::from([("1".to_owned(), Kind::Number)]);
    assert_eq!(
        kind_and_role(&read_with(&around(1..=40), &Options { types, ..Options::default() }).unwrap()).1,
        Role::Feature
    );
    let constant = read("site,y\nBonn,1.5\nBonn,2.5\n").check_features_vary();
    assert!(constant.unwrap_err().to_string().ends_with("`site` (constant)"));
}

#[test]
fn prices_that_never_repeat_are_no_classes() {
    let prices = String::from_iter((0..18).map(|row| format!("{row}.5,{}\n", 96_000 + 1371 * row)));
    assert_eq!(read(&prices).classes(), None);
}

#[test]
fn totals_and_notes_are_no_rows() {
    let rows =
        |tail: &str| read(&format!("shop,area,sales\na,10,1\nb,20,2\na,30,4\nb,45,8\n{tail}")).table().rows();
    for tail in [
        "Total,105,15\n",
        ",105,15\n",
        "Grand total:,,15\nMean,26.25,3.75\n",
        "Total,105,15\nSource: our books,,\n",
    ] {
        assert_eq!(rows(tail), 4, "{tail}");
    }
    assert_eq!(rows("a total,105,15\nc,1,2\nd,3,4\nc total,4,6\nTotal,109,21\n"), 6);
    assert_eq!([rows("Total,7,3\n"), rows("a,105,3\n"), rows("average,21,3\n")], [5, 5, 5]);
    assert_eq!(read("n,song,fans\n1,Help,5\n2,Yes,9\n3,All You Need,7\n4,No,2\n").table().rows(), 4);
}

#[test]
fn layouts_as_programs_write_them_are_understood() {
    let names = |dataset: &Dataset| {
        Vec::from_iter(dataset.table().columns().iter().map(|column| column.name().to_owned()))
    };
    let body = "1.5,2,3\n4,5.5,6\n7,8,9.5\n";
    for text in [
        format!("a,b,y\n{}", body.replace('\n', ",\n")),
        format!("a,b,y,\n{body}"),
        format!("Orchard,report,\na,b,y\n{body}"),
        "a,b,y\n1.5,2,3\na,b,y\n4,5.5,6\n7,8,9.5\n".to_owned(),
    ] {
        assert_eq!(
            (names(&read(&text)), numbers(&read(&text))),
            (names(&read("a,b,y\n1,2,3\n3,4,5")), &[1.5, 4.0, 7.0][..]),
            "{text}"
        );
    }
    let titled = format!("Orchard,report,spring\na,b,y\n{body}");
    assert_refused(&titled, &["line 2"]);
    assert_eq!(names(&read_as(&titled, &Options::default(), "Y", None).unwrap()), ["a", "b", "y"]);
    assert_eq!(
        names(&read_with(&titled, &Options { header: Some(Header::Line(2)), ..Options::default() }).unwrap()),
        ["a", "b", "y"]
    );

    let of_r = read("\"h\" \"w\" \"m\"\n\"1\" 4.5 3 11\n\"2\" 5 3.5 15.5\n\"3\" 3 1 8\n");
    assert!(of_r.describe().starts_with("3 rows, 2 features, target `m`"), "{}", of_r.describe());
    assert_eq!(
        names(&read("grade,use,risk\nB,car,class 1\nA,home,class 2\nB,home,class 1\n")),
        ["grade", "use", "risk"]
    );
    let spectra = String::from_iter(
        (0..9).map(|row| format!("0.{row},0.5{row},0.3{row},{}\n", ["rye", "oat"][row % 2])),
    );
    assert_eq!(
        names(&read(&format!("900,903.2,906.3,grain\n{spectra}"))),
        ["900", "903.2", "906.3", "grain"]
    );

    assert_eq!(names(&read("n,land,1999,2000\n1,Peru,5,7\n2,Chad,8,9\n")), ["n", "land", "1999", "2000"]);
    assert_eq!(
        names(&read("n\tweek\ty\n1\t1991 W06\t6.5\n2\t1991 W07\t7.5\n3\t1991 W06\t8\n")),
        ["n", "week", "y"]
    );

    let naming = |text: &str, header| {
        read_with(text, &Options { header, ..Options::default() }).unwrap().table().naming()
    };
    assert_eq!(naming("a,b\nc,d\ne,f\n", Some(Header::Absent)), Naming::Position);
    assert_eq!(naming(body, Some(Header::Present)), Naming::Header);
    let colons = Options { separator: Some(Separator::Byte(b':')), ..Options::default() };
    assert_eq!(names(&read_with("a:y\n1:2\n3:4\n", &colons).unwrap()), ["a", "y"]);
}

#[test]
fn a_stray_quote_swallows_no_rows() {
    assert_refused("x,y\n1,a\n2,\"b\n3,a\n4,b\n", &["line 3", "quote"]);
    assert_refused("x,y\n1,a\n2,\"b\n3,a\n4,b\"\n5,a\n", &["line 3", "quote"]);
    assert_refused("x,y\n1,a\n2,\"b\n3,a\n4,\"b\"\n5,a\n", &["line 3", "quote"]);
    let found = read("x,y\n\"two,\nlines\",1\n5\" nail,2\n\"big\" dog,1\n\"a \\\"b\\\"\",2\n\"C:\\\",1\n");
    assert_eq!(texts(&found), ["two,\nlines", "5\" nail", "\"big\" dog", "a \"b\"", "C:\\"]);
    assert_eq!(found.table().lines(), [2, 4, 5, 6, 7]);
    let long = [254, 255, 256, 510, 1].map(|len| "a".repeat(len));
    assert_eq!(texts(&read(&around(&long))), long);
}

proptest! {
    #![proptest_config(crate::seeded(64))]

    #[test]
    fn copies_of_a_row_stay_on_one_side(originals in prop::collection::vec(0..30usize, 60..120), seed: u64) {
        let text = String::from_iter(originals.iter().map(|row| format!("{row}.5,{}.25,{}\n", row * row, row % 2)));
        let dataset = read(&text);
        let (kept, held) = dataset.validation_split(dataset.rows(), 0.25, seed);
        prop_assert!(!held.is_empty() && kept.len() + held.len() == originals.len());
        prop_assert!(held.iter().all(|row| kept.iter().all(|other| originals[*other] != originals[*row])));
    }

    #[test]
    fn a_date_comes_back_from_its_text(minutes in prop::array::uniform2(1440..100_000_000u32)) {
        let days = minutes.map(|minutes| f64::from(minutes) / 1440.0);
        let dataset = read(&around(days.map(date_text)));
        prop_assert!(numbers(&dataset).iter().zip(days).all(|(found, days)| (found - days).abs() < 1e-9));
    }

    #[test]
    fn any_text_comes_back_from_its_quotes(cells in prop::collection::vec("[a-c]([a-c,;\"\\\\ ]{0,6}|[a-c,\"\n]{0,6})[a-c]", 3..8)) {
        let quoted = around(cells.iter().map(|cell| format!("\"{}\"", cell.replace('"', "\"\""))));
        let options = Options { types: BTreeMap::from([("x".to_owned(), Kind::Code)]), ..Options::default() };
        prop_assert_eq!(texts(&read_with(&quoted, &options).unwrap()), cells);
    }
}
