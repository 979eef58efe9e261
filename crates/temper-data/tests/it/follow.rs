//! New tables are read as the training table was.

use temper_data::dataset::{Encoder, Scaling};
use temper_data::table::{Decimal, Options, Table};

use crate::schema::{file, read};

/// After a trip through its JSON, as in a model file.
fn trained(text: &str) -> Encoder {
    let dataset = read(text);
    let json = serde_json::to_string(&dataset.encoder(dataset.rows(), Scaling::Standard)).unwrap();
    serde_json::from_str(&json).unwrap()
}

fn follow(encoder: &Encoder, text: &str) -> Result<Table, String> {
    encoder.read(file(text).path()).map_err(|error| error.to_string())
}

/// The inputs, and the number of cells that were imputed.
#[track_caller]
fn encoded(encoder: &Encoder, text: &str) -> (Vec<f32>, usize) {
    let table = follow(encoder, text).unwrap();
    let encoded = encoder.encode(&table, &Vec::from_iter(0..table.rows())).unwrap();
    (encoded.values, encoded.imputed)
}

#[test]
fn the_trainings_notation_holds_until_the_new_table_proves_another() {
    let german = trained("km;age;price\n23.755;1,5;22.237,43\n186.925;11;748,56\n");
    let km = |encoder: &Encoder, text| follow(encoder, text).map(|table| table.columns()[0].numbers()[0]);
    for text in
        ["km;age\n20.000;3", "km\tage\n20.000\t3", "km,age\n20000.0,3", "km;age\n20,000;3.5", "20.000;3"]
    {
        assert_eq!(km(&german, text), Ok(20_000.0), "{text}");
    }
    assert_eq!(km(&german, "km,age\n20.125,3"), Ok(20.125));

    let english = trained("km,age,price\n23.75,1,22\n186.9,11,748.5\n");
    assert_eq!(km(&english, "km;age\n20,125;3,5"), Ok(20.125));
    assert!(km(&english, "km;age\n20,125;3").unwrap_err().contains("line 2, `km`: the mark in 20,125"));
    let options = Options { decimal: Some(Decimal::Comma), ..Options::default() };
    let check = |part: Table| {
        assert_eq!(part.columns()[0].numbers(), [20.125]);
        temper_data::Result::Ok(())
    };
    english.read_parts(file("km;age\n20,125;3").path(), &options, check).unwrap();

    let american = trained("day,y\n03/14/2020,1\n03/15/2020,2\n");
    for text in ["day\n03/04/2020", "day\n04/03/2020\n14/03/2020", "day\n2020-03-04"] {
        assert_eq!(km(&american, text), Ok(43894.0), "{text}");
    }
    assert!(km(&american, "day\n04.03.2020").unwrap_err().contains("`date_order`"));
}

#[test]
fn labels_are_found_however_they_were_saved() {
    let encoder =
        trained("paid,zip,area,flag,y\nTrue,01234,NA,1,1.5\nFalse,99999,EU,0,2\nTrue,01234,AS,0,3\n");
    let expected = encoded(&encoder, "paid,zip,area,flag\nTrue,01234,NA,1\nFalse,99999,EU,0");
    assert_eq!(expected.1, 0);
    assert_eq!(encoded(&encoder, "FLAG;Area;zip;paid\nTRUE;NA;1234;1\nfalse;eu ;99999,0;0"), expected);
    assert_eq!(encoded(&trained("metal,y\nNa,1\nK,2\n"), "metal\nNA\nNa").1, 1);
}

#[test]
fn no_row_is_taken_for_a_header_or_cut_at_a_blank() {
    let words = trained("green,S,no\nblue,S,no\nred,L,yes\ngreen,S,no\n");
    assert_eq!(follow(&words, "red,S\nblue,L\ngreen,L\n").unwrap().lines(), [1, 2, 3]);
    let cities = trained("city,y\nNew York,yes\nSan Diego,no\n");
    for text in ["city\nNew York\nSan Diego\n", "Cities\n\ncity\nNew York\nSan Diego\n"] {
        assert_eq!(encoded(&cities, text), (vec![1.0, 0.0, 0.0, 1.0], 0), "{text}");
    }
    let decimals = trained("x;y\n1,5;1\n2,5;2\n");
    assert_eq!(encoded(&decimals, "1,5\n2,5\n").0, [-1.0, 1.0]);
}

#[test]
fn a_column_in_front_does_not_shift_the_features() {
    let encoder = trained("112.1,13902,363.22\n191.1,51110,893.3\n45.9,13735,229.15\n");
    assert_eq!(encoded(&encoder, "100,45000,7\n50,20000,8"), encoded(&encoder, "100,45000\n50,20000"));
    for text in ["id,area,income\n1,100,45000\n2,50,80000", "17,100,45000\n4,50,20000"] {
        assert!(follow(&encoder, text).unwrap_err().contains("matched by position"), "{text}");
    }
}

#[test]
fn a_long_table_comes_in_parts_with_its_lines_and_identifiers() {
    let encoder = trained("id,x,y\n1,0.5,1\n2,1.5,2\n");
    let padding = ",".repeat(2000);
    let rows = String::from_iter((0..1200).map(|row| format!("{row},00{row}{padding}\n")));
    let mut parts = Vec::new();
    let keep = |part| {
        parts.push(part);
        temper_data::Result::Ok(())
    };
    encoder.read_parts(file(&format!("x,ID{padding}\n\n{rows}")).path(), &Options::default(), keep).unwrap();
    assert_eq!(parts.len(), 3);
    assert!(parts.iter().flat_map(Table::lines).copied().eq(3..1203));
    let identifiers = Vec::from_iter(parts[2].identifiers());
    assert_eq!((identifiers.len(), identifiers[0].text(parts[2].rows() - 1).unwrap()), (1, "001199".into()));
    assert_eq!(follow(&encoder, "x\n1\n").unwrap().identifiers().count(), 0);
}
