//! DINOv2 (Oquab et al. 2023), a vision transformer, with the weights' names of transformers.

use serde::Deserialize;
use temper_graph::{Attribute, OnnxWriter, Wire};

use super::folder::Weights;
use crate::Result;
use crate::error::check_fit;

/// `config.json`.
#[derive(Deserialize)]
pub(super) struct Config {
    hidden_size: u16,
    num_attention_heads: u16,
    num_hidden_layers: u16,
    patch_size: u16,
    layer_norm_eps: f32,
    hidden_act: String,
}

impl Config {
    /// The side nearest to `side` that is made of whole patches.
    pub fn whole_patches(&self, side: usize) -> Result<usize> {
        let sizes = [self.hidden_size, self.num_attention_heads, self.num_hidden_layers, self.patch_size];
        check_fit(
            !sizes.contains(&0) && self.hidden_act == "gelu",
            "config.json has a size of 0, or no GELU",
        )?;
        let patch = usize::from(self.patch_size);
        Ok((side.saturating_add(patch / 2) / patch).max(1) * patch)
    }
}

struct Layers<'a> {
    writer: &'a OnnxWriter,
    config: &'a Config,
    weights: Weights,
}

/// From normalised `images` of `side × side` to their class tokens after the last norm.
pub(super) fn write(
    writer: &OnnxWriter,
    images: Wire,
    side: usize,
    config: &Config,
    weights: Weights,
) -> Result<Wire> {
    let mut layers = Layers { writer, config, weights };
    let mut tokens = layers.embedding(images, side as i64 / i64::from(config.patch_size))?;
    for block in 0..config.num_hidden_layers {
        let is_last = block + 1 == config.num_hidden_layers;
        tokens = layers.block(&format!("encoder.layer.{block}"), tokens, is_last)?;
    }
    let features = writer.op("Flatten", &[layers.norm("layernorm", tokens)?]);
    layers.weights.finish(|name| name == "embeddings.mask_token" || name.starts_with("classifier."))?;
    Ok(features)
}

impl Layers<'_> {
    fn weight(&mut self, name: &str, rank: usize) -> Result<Wire> {
        let data = self.weights.take(name, rank)?;
        let values = data.as_slice::<f32>().expect("weights are read as f32");
        Ok(self.writer.floats(data.shape().as_slice(), values.iter().copied()))
    }

    /// The tokens from number `first` to before `end`.
    fn tokens(&self, tokens: Wire, first: i64, end: i64) -> Wire {
        let [first, end, axis] = [first, end, 1].map(|number| self.writer.ints(&[number]));
        self.writer.op("Slice", &[tokens, first, end, axis])
    }

    /// The class token and `across × across` patches, with their positions: `[rows, tokens, width]`.
    fn embedding(&mut self, images: Wire, across: i64) -> Result<Wire> {
        let writer = self.writer;
        let width = i64::from(self.config.hidden_size);
        let filters = self.weight("embeddings.patch_embeddings.projection.weight", 4)?;
        let bias = self.weight("embeddings.patch_embeddings.projection.bias", 1)?;
        let strides = Attribute::Ints(vec![self.config.patch_size.into(); 2]);
        let patches = writer.op_with("Conv", &[images, filters, bias], [("strides", strides)]);
        let patches = writer.reshape(writer.transpose(patches, &[0, 2, 3, 1]), &[0, -1, width]);

        // The positions were learnt on another grid, and are scaled to this one.
        let learnt = self.weights.take("embeddings.position_embeddings", 3)?;
        let learnt_across = (learnt.shape().as_slice()[1] as i64 - 1).isqrt();
        let learnt = writer.floats(learnt.shape().as_slice(), learnt.iter::<f32>());
        let grid =
            writer.reshape(self.tokens(learnt, 1, i64::MAX), &[1, learnt_across, learnt_across, width]);
        let unused = writer.floats(&[0], []);
        let grid = writer.op_with(
            "Resize",
            &[
                writer.transpose(grid, &[0, 3, 1, 2]),
                unused,
                unused,
                writer.ints(&[1, width, across, across]),
            ],
            [("mode", Attribute::Text("cubic"))],
        );
        let grid = writer.reshape(writer.transpose(grid, &[0, 2, 3, 1]), &[1, -1, width]);
        let class = writer.op("Add", &[self.weight("embeddings.cls_token", 3)?, self.tokens(learnt, 0, 1)]);
        let after_a_blank = writer.op("Pad", &[patches, writer.ints(&[0, 1, 0, 0, 0, 0])]);
        Ok(writer.op("Add", &[after_a_blank, writer.along("Concat", &[class, grid], 1)]))
    }

    /// Only the class token leaves the last block, which spares most of its work.
    fn block(&mut self, block: &str, tokens: Wire, is_last: bool) -> Result<Wire> {
        let writer = self.writer;
        let normed = self.norm(&format!("{block}.norm1"), tokens)?;
        let [tokens, asking] = [tokens, normed].map(|all| if is_last { self.tokens(all, 0, 1) } else { all });
        let attended = self.attention(&format!("{block}.attention"), asking, normed)?;
        let tokens = self.residual(&format!("{block}.layer_scale1"), tokens, attended)?;

        let normed = self.norm(&format!("{block}.norm2"), tokens)?;
        let hidden = self.linear(&format!("{block}.mlp.fc1"), normed)?;
        let erf =
            writer.op("Erf", &[writer.op("Mul", &[hidden, writer.float(std::f32::consts::FRAC_1_SQRT_2)])]);
        let gate = writer.op("Mul", &[writer.op("Add", &[erf, writer.float(1.0)]), writer.float(0.5)]);
        let output = self.linear(&format!("{block}.mlp.fc2"), writer.op("Mul", &[hidden, gate]))?;
        self.residual(&format!("{block}.layer_scale2"), tokens, output)
    }

    fn attention(&mut self, layer: &str, asking: Wire, all: Wire) -> Result<Wire> {
        let writer = self.writer;
        let heads = i64::from(self.config.num_attention_heads);
        let head_width = i64::from(self.config.hidden_size) / heads;
        let by_head =
            |tokens, order: &[i64]| writer.transpose(writer.reshape(tokens, &[0, 0, heads, -1]), order);
        let queries = self.linear(&format!("{layer}.attention.query"), asking)?;
        let queries = writer.op("Mul", &[queries, writer.float((head_width as f32).sqrt().recip())]);
        let keys = self.linear(&format!("{layer}.attention.key"), all)?;
        let values = self.linear(&format!("{layer}.attention.value"), all)?;
        let scores = writer.op("MatMul", &[by_head(queries, &[0, 2, 1, 3]), by_head(keys, &[0, 2, 3, 1])]);
        let mixed = writer.op("MatMul", &[writer.op("Softmax", &[scores]), by_head(values, &[0, 2, 1, 3])]);
        let joined = writer.reshape(writer.transpose(mixed, &[0, 2, 1, 3]), &[0, 0, -1]);
        self.linear(&format!("{layer}.output.dense"), joined)
    }

    fn residual(&mut self, layer: &str, tokens: Wire, change: Wire) -> Result<Wire> {
        let scaled = self.writer.op("Mul", &[change, self.weight(&format!("{layer}.lambda1"), 1)?]);
        Ok(self.writer.op("Add", &[tokens, scaled]))
    }

    fn linear(&mut self, layer: &str, tokens: Wire) -> Result<Wire> {
        let weight = self.writer.transpose(self.weight(&format!("{layer}.weight"), 2)?, &[1, 0]);
        let bias = self.weight(&format!("{layer}.bias"), 1)?;
        Ok(self.writer.op("Add", &[self.writer.op("MatMul", &[tokens, weight]), bias]))
    }

    fn norm(&mut self, layer: &str, tokens: Wire) -> Result<Wire> {
        let scale = self.weight(&format!("{layer}.weight"), 1)?;
        let bias = self.weight(&format!("{layer}.bias"), 1)?;
        let epsilon = Attribute::Float(self.config.layer_norm_eps);
        Ok(self.writer.op_with("LayerNormalization", &[tokens, scale, bias], [("epsilon", epsilon)]))
    }
}
