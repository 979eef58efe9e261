//! Builds a table in memory, fits a model, evaluates it, saves it and loads it again.

use temper::{Dataset, Device, Fit, Prediction, StarParams, Table, TableModel, TargetColumn, Values};

fn houses(numbers: std::ops::Range<u32>) -> temper::Result<Table> {
    let area = Vec::from_iter(numbers.clone().map(|house| 40.5 + f64::from(house * 37 % 120)));
    let town = Vec::from_iter(numbers.map(|house| ["Ulm", "Bonn", "Kiel"][house as usize % 3]));
    let price = area.iter().zip(&town).map(|(area, town)| area * if *town == "Bonn" { 4.0 } else { 3.0 });
    let price = Values::from_iter(price);
    Ok(Table::from_columns([("area", area.into()), ("town", town.into()), ("price", price)])?)
}

fn main() -> temper::Result<()> {
    let training = Dataset::new(houses(0..200)?, &TargetColumn::Name("price".into()), None)?;
    let model = StarParams::default().fit(&training, |_event| ())?;

    let unseen = houses(200..260)?;
    println!("{}", model.evaluate(&unseen)?);

    let path = std::env::temp_dir().join("houses.temper");
    model.save(&path)?;
    let model = TableModel::load(&path, &Device::default())?;
    if let Some(Prediction::Amount { value, interval: Some([lower, upper]), .. }) =
        model.predict(&unseen)?.get(0)
    {
        println!("The first house should cost {value:.0}, or from {lower:.0} to {upper:.0}.");
    }
    Ok(())
}
