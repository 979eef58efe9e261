//! Models of images that are made in memory, and their audit.

use temper::audit::AttackName;
use temper::settings::Fraction;
use temper::*;

use crate::cpu;

/// Grey images of 8 × 8. The `lit` ones, a quarter, are 0.4 brighter.
fn lamps() -> Split {
    let labels = Vec::from_iter((0..24).map(|image| u32::from(image % 4 == 0)));
    let pixels = (0..24 * 64).map(|pixel| (70 + 102 * labels[pixel / 64] as usize + pixel * 7 % 11) as u8);
    Split::new(
        ImageSet::from_pixels([1, 8, 8], pixels.collect(), labels.clone()).unwrap(),
        vec!["dim".into(), "lit".into()],
    )
    .unwrap()
}

fn params() -> CascadeParams {
    CascadeParams {
        network: NetworkName::SmallCnn,
        steps: 60.into(),
        crop_padding: 0,
        batch_size: 6,
        learning_rate: 0.02,
        device: Some(cpu()),
        ..CascadeParams::default()
    }
}

#[test]
fn a_cascade_fits_images_from_memory_and_its_model_is_scored_and_audited() -> Result<()> {
    let data = lamps();
    let model = ImageModel::from_bytes(&params().fit(&data, |_| ())?.to_bytes(), &cpu())?;
    let predictions = model.predict(&data.train)?;
    assert!(
        matches!(predictions.get(0), Some(Prediction::Class { label: "lit", .. })) && predictions.len() == 24
    );
    let accuracy = model.evaluate(&data)?.metrics()[0];
    assert_eq!([accuracy.model.value, accuracy.baseline.value], [1.0, 0.75]);

    // Within 0.5 every image can be made the other class's.
    let epsilons = Some([0.01, 0.5].map(Fraction).into());
    let audit = AuditParams {
        attacks: vec![AttackName::Fgsm, AttackName::ApgdCe],
        epsilons,
        check_gradients: false,
        ..AuditParams::default()
    };
    let found = audit.audit(&model, &data, |_| ())?;
    assert_eq!(
        [0.01, 0.5, 0.2].map(|epsilon| found.robust_accuracy(epsilon).map(|share| share.value)),
        [Some(1.0), Some(0.0), None]
    );
    assert!(matches!(audit.audit(&model, &data, |_| Flow::Stop), Err(Error::Cancelled)));

    let larger = ImageSet::from_pixels([1, 9, 9], vec![0; 81], vec![0])?;
    assert!(matches!(model.predict(&larger), Err(Error::Mismatch(_))));
    Ok(())
}

#[test]
fn images_that_do_not_fit_are_errors_and_an_observer_cancels() {
    assert!(ImageSet::from_pixels([1, 8, 8], vec![0; 65], vec![0]).is_err());
    assert!(
        params()
            .fit(&Split { classes: vec!["dim".into()], ..lamps() }, |_| ())
            .unwrap_err()
            .to_string()
            .contains("only 1 classes")
    );
    assert!(matches!(params().fit(&lamps(), |_| Flow::Stop), Err(Error::Cancelled)));
}
