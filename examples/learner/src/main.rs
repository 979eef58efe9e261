//! Temper's modules in Burn's own learner: a t-product layer feeds an RFNN, trained on adversarial examples.

use adversarial::{AdversarialTraining, Threat, cross_entropy};
use burn::data::dataloader::DataLoaderBuilder;
use burn::data::dataloader::batcher::Batcher;
use burn::data::dataset::InMemDataset;
use burn::module::Module;
use burn::optim::AdamConfig;
use burn::tensor::{Device, Distribution, Int, Tensor};
use burn::train::metric::{AccuracyMetric, LossMetric};
use burn::train::{ClassificationOutput, InferenceStep, Learner, SupervisedTraining, TrainOutput, TrainStep};
use fuzzy_nn::{Rfnn, RfnnConfig};
use tproduct::{TLinear, TLinearConfig, Transform};

/// `[batch, 3, 4]`, from 0 to 1, and the class: whether the first tube is brighter than the second.
type Batch = (Tensor<3>, Tensor<1, Int>);

#[derive(Module, Debug)]
struct Model {
    tubes: TLinear,
    rules: Rfnn,
}

impl Model {
    fn forward(&self, inputs: Tensor<3>) -> Tensor<2> {
        self.rules.forward(self.tubes.forward(inputs - 0.5).tanh().flatten(1, 2))
    }
}

impl InferenceStep for Model {
    type Input = Batch;
    type Output = ClassificationOutput;

    fn step(&self, (inputs, labels): Batch) -> ClassificationOutput {
        let logits = self.forward(inputs);
        ClassificationOutput::new(cross_entropy(logits.clone(), labels.clone()).mean(), logits, labels)
    }
}

impl TrainStep for Model {
    type Input = Batch;
    type Output = ClassificationOutput;

    fn step(&self, (inputs, labels): Batch) -> TrainOutput<ClassificationOutput> {
        let training = AdversarialTraining::fast(Threat::linf(0.02).expect("ε is valid"));
        let loss =
            training.loss(self, Self::forward, inputs.clone(), labels.clone()).expect("the data is valid");
        TrainOutput::new(self, loss.backward(), InferenceStep::step(&self.valid(), (inputs, labels)))
    }
}

struct Stack;

impl Batcher<Tensor<2>, Batch> for Stack {
    fn batch(&self, samples: Vec<Tensor<2>>, _: &Device) -> Batch {
        let inputs = Tensor::stack::<3>(samples, 0);
        (inputs.clone(), inputs.sum_dim(2).narrow(1, 0, 2).argmin(1).flatten(0, 2))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::default();
    let samples = |count| {
        Vec::from_iter((0..count).map(|_| Tensor::<2>::random([3, 4], Distribution::Default, &device)))
    };
    let loader = |count| {
        DataLoaderBuilder::new(Stack).batch_size(32).shuffle(0).build(InMemDataset::new(samples(count)))
    };

    let tubes = TLinearConfig::new(3, 2, &Transform::dct(4)?).init(&device)?;
    let features = tubes.forward(Stack.batch(samples(200), &device).0 - 0.5).tanh().flatten(1, 2);
    let model = Model { tubes, rules: RfnnConfig::new(8, 2).with_rules(4).init_from(&features)? }.train();

    let training =
        SupervisedTraining::new(std::env::temp_dir().join("temper-learner"), loader(640), loader(128));
    let training = training.metrics((AccuracyMetric::new(), LossMetric::new())).num_epochs(5);
    let model = training.launch(Learner::new(model, AdamConfig::new().init(), 0.01)).model.valid();

    let (inputs, labels) = Stack.batch(samples(500), &device);
    let accuracy: f64 =
        model.forward(inputs).argmax(1).flatten(0, 1).equal(labels).float().mean().into_scalar();
    println!("Accuracy on new samples: {accuracy:.3}");
    if accuracy > 0.85 { Ok(()) } else { Err("the model did not learn".into()) }
}
