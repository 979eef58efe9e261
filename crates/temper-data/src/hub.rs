//! Pretrained backbones from Hugging Face, kept where its own libraries keep them.

use std::env::{var, var_os};
use std::path::PathBuf;

use etcetera::BaseStrategy;

use crate::download::{Download, RemoteFile};
use crate::{Error, Result, sha256};

/// One revision of a model.
#[derive(Debug)]
pub struct Published {
    /// Its name on the hub.
    pub name: &'static str,
    commit: &'static str,
    /// Each file's name, length and SHA-256.
    files: &'static [(&'static str, u64, &'static str)],
}

/// The backbones that can be had by name. The first is the default.
pub const BACKBONES: [Published; 3] = [
    Published {
        name: "facebook/dinov2-small",
        commit: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        files: &[
            ("config.json", 547, "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d"),
            (
                "preprocessor_config.json",
                436,
                "14e780d86fa1861f8751f868d7f45425b5feb55c38ca26f152ca5097ab30f828",
            ),
            (
                "model.safetensors",
                88_249_960,
                "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
            ),
        ],
    },
    Published {
        name: "timm/resnet18.a1_in1k",
        commit: "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        files: &[
            ("config.json", 755, "a15887d36094642dbffa237f2c7b66101d7f8ab704c45981b9fafb107cd99d28"),
            (
                "model.safetensors",
                46_807_446,
                "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
            ),
        ],
    },
    Published {
        name: "timm/resnet50.a1_in1k",
        commit: "767268603ca0cb0bfe326fa87277f19c419566ef",
        files: &[
            ("config.json", 756, "ff00d936f02c3b5f9f80a169d651ed28f9b6dc9cb1fd0464f92da4761caaac50"),
            (
                "model.safetensors",
                102_469_840,
                "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
            ),
        ],
    },
];

impl Published {
    /// The one of the [`BACKBONES`] with this `name`, in any letter case.
    pub fn named(name: &str) -> Option<&'static Self> {
        BACKBONES.iter().find(|known| known.name.eq_ignore_ascii_case(name))
    }

    /// The folder that holds its files. Those that are not there yet are fetched from `HF_ENDPOINT` or the hub,
    /// unless `HF_HUB_OFFLINE` is on. `progress` is told the bytes fetched and the bytes to fetch.
    ///
    /// # Errors
    /// If a file cannot be had, or one in the folder is not the published one.
    pub fn fetch(&self, progress: impl FnMut(u64, u64)) -> Result<PathBuf> {
        let repository = format!("models--{}", self.name.replace('/', "--"));
        let folder = cache_folder()?.join(repository).join("snapshots").join(self.commit);
        for (name, _, checksum) in self.files {
            let path = folder.join(name);
            if path.exists() && sha256([&std::fs::read(&path).map_err(Error::io(&path))?[..]]) != *checksum {
                let problem = "its checksum is not the published one; delete it, and it is fetched again";
                return Err(Error::content(&path, problem));
            }
        }
        let endpoint = var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        let address = format!("{}/{}/resolve/{}", endpoint.trim_end_matches('/'), self.name, self.commit);
        let is_offline = var("HF_HUB_OFFLINE")
            .is_ok_and(|word| ["1", "on", "yes", "true"].contains(&&*word.to_lowercase()));
        let remote = |(name, bytes, checksum): &(&str, u64, &str)| RemoteFile {
            name: (*name).into(),
            bytes: *bytes,
            sha256: Some((*checksum).into()),
        };
        let download =
            Download::new((!is_offline).then_some(address), self.files.iter().map(remote).collect());
        download.fetch(&folder, progress).map(|()| folder)
    }
}

/// The hub's cache, by `HF_HUB_CACHE`, `HF_HOME` or `TEMPER_CACHE`, or else `huggingface/hub` in `~/.cache`.
fn cache_folder() -> Result<PathBuf> {
    if let Some(folder) = var_os("HF_HUB_CACHE") {
        return Ok(folder.into());
    }
    let home = match var_os("HF_HOME").or_else(|| var_os("TEMPER_CACHE")) {
        Some(folder) => PathBuf::from(folder),
        // Hugging Face follows XDG on every system.
        None => {
            etcetera::base_strategy::Xdg::new().map_err(|_| Error::NoCache)?.cache_dir().join("huggingface")
        }
    };
    Ok(home.join("hub"))
}
