//! Networks of one kind for a table, one for each fold of its training rows.

use std::sync::Arc;

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use fuzzy_nn::{Rfnn, RfnnConfig};
use serde::{Deserialize, Serialize};
use temper_nets::{TableInputs, TableMlps, TableMlpsConfig};

use crate::Result;
use crate::error::check_fit;

/// All that is needed to make [`Members`] again, except their weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
#[non_exhaustive]
pub enum MembersConfig {
    /// MLPs.
    Mlps(TableMlpsConfig),
    /// RFNNs.
    Rfnns {
        /// The members, and their fixed features.
        inputs: TableInputs,
        /// Each member's network, which takes those features.
        network: RfnnConfig,
    },
}

impl MembersConfig {
    /// The members, and their fixed features.
    pub fn inputs(&self) -> &TableInputs {
        match self {
            Self::Mlps(TableMlpsConfig { inputs, .. }) | Self::Rfnns { inputs, .. } => inputs,
        }
    }

    /// The number of outputs.
    pub fn outputs(&self) -> usize {
        match self {
            Self::Mlps(config) => config.outputs,
            Self::Rfnns { network, .. } => network.outputs,
        }
    }

    /// Untrained members, to load weights into.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn init(&self, device: &Device) -> Result<Members> {
        match self {
            Self::Mlps(config) => Ok(Members::Mlps(config.init(device)?)),
            Self::Rfnns { inputs, network } => {
                let networks = (0..inputs.members()).map(|_| Ok(network.init(device)?));
                Ok(Members::Rfnns(TableRfnns::new(inputs.clone(), networks.collect::<Result<_>>()?)?))
            }
        }
    }
}

/// Networks of any [`MembersConfig`].
#[derive(Module, Debug)]
#[allow(clippy::large_enum_variant, reason = "a model has few, and Burn's modules cannot be boxed")]
pub enum Members {
    /// MLPs.
    Mlps(TableMlps),
    /// RFNNs.
    Rfnns(TableRfnns),
}

impl Members {
    /// Each member's outputs for its own rows.
    ///
    /// # Shapes
    /// `inputs`: `[members, rows, inputs]`. Output: `[members, rows, outputs]`.
    ///
    /// # Panics
    /// If the inputs do not fit the config.
    pub fn forward(&self, inputs: Tensor<3>) -> Tensor<3> {
        match self {
            Self::Mlps(networks) => networks.forward(inputs),
            Self::Rfnns(TableRfnns { inputs: features, networks }) => {
                let members = networks.iter().zip(features.forward(inputs).iter_dim(0));
                Tensor::stack(
                    members.map(|(network, rows)| network.forward(rows.squeeze_dim(0))).collect(),
                    0,
                )
            }
        }
    }
}

/// RFNNs on the fixed features of a table.
#[derive(Module, Debug)]
pub struct TableRfnns {
    #[module(skip)]
    inputs: Arc<TableInputs>,
    networks: Vec<Rfnn>,
}

impl TableRfnns {
    /// Joins the two.
    ///
    /// # Errors
    /// Unless each member of `inputs` has one of the `networks`, which takes its features.
    pub fn new(inputs: TableInputs, networks: Vec<Rfnn>) -> Result<Self> {
        inputs.check()?;
        let takes_them = |network: &Rfnn| network.antecedents().centres().dims()[1] == inputs.features();
        check_fit(
            networks.len() == inputs.members() && networks.iter().all(takes_them),
            "the fuzzy networks do not fit their features",
        )?;
        Ok(Self { inputs: Arc::new(inputs), networks })
    }

    pub(crate) fn networks(&self) -> &[Rfnn] {
        &self.networks
    }
}
