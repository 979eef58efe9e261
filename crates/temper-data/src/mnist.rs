//! MNIST, the handwritten digits of LeCun, Cortes and Burges, and Zalando's Fashion-MNIST.

#[cfg(feature = "download")]
use crate::download::{Download, RemoteFile, cache_folder};
#[cfg(feature = "download")]
use crate::{Error, Result};
use crate::{ImageSet, Split, idx};

pub(crate) const FILE_NAMES: [&str; 4] = [
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
];

#[cfg(feature = "download")]
const MIRRORS: [&str; 2] =
    ["https://storage.googleapis.com/cvdf-datasets/mnist", "https://ossci-datasets.s3.amazonaws.com/mnist"];

/// The gzipped files' lengths and checksums, as TensorFlow Datasets records them.
#[cfg(feature = "download")]
const CHECKSUMS: [(u64, &str); 4] = [
    (9_912_422, "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"),
    (28_881, "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"),
    (1_648_877, "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"),
    (4_542, "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"),
];

#[cfg(feature = "download")]
const FASHION_MIRROR: &str = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com";

/// From the same record.
#[cfg(feature = "download")]
const FASHION_CHECKSUMS: [(u64, &str); 4] = [
    (26_421_880, "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"),
    (29_515, "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"),
    (4_422_102, "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"),
    (5_148, "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"),
];

/// The embedded sample: 400 training and 100 test images of each digit, all from MNIST's training set.
pub fn sample() -> Split {
    let set = |images: &[u8], labels: &[u8]| {
        let [images, labels] =
            [images, labels].map(|file| idx::parse(file).expect("the embedded files are valid").values);
        ImageSet::new([1, 28, 28], images, labels)
    };
    Split::numbered(
        set(
            include_bytes!("../samples/mnist/train-images-idx3-ubyte.gz"),
            include_bytes!("../samples/mnist/train-labels-idx1-ubyte.gz"),
        ),
        set(
            include_bytes!("../samples/mnist/t10k-images-idx3-ubyte.gz"),
            include_bytes!("../samples/mnist/t10k-labels-idx1-ubyte.gz"),
        ),
    )
}

/// All of MNIST from the [cache](cache_folder), downloaded first if it is not there. `progress` is
/// as for [`Download::fetch`].
///
/// # Errors
/// If the download fails, or a file in the cache is damaged.
#[cfg(feature = "download")]
pub fn download(progress: impl FnMut(u64, u64)) -> Result<Split> {
    cached("mnist", &MIRRORS, CHECKSUMS, progress)
}

/// As [`download`], but Fashion-MNIST.
#[cfg(feature = "download")]
pub fn download_fashion(progress: impl FnMut(u64, u64)) -> Result<Split> {
    cached("fashion-mnist", &[FASHION_MIRROR], FASHION_CHECKSUMS, progress)
}

#[cfg(feature = "download")]
fn cached(
    name: &str,
    mirrors: &[&str],
    checksums: [(u64, &str); 4],
    progress: impl FnMut(u64, u64),
) -> Result<Split> {
    let folder = cache_folder()?.join(name);
    match idx::read_split(&folder) {
        Err(Error::Missing { .. } | Error::Io { .. }) => {}
        cached => return cached,
    }
    let file = |(name, (bytes, sha256)): (&str, (u64, &str))| RemoteFile {
        name: format!("{name}.gz"),
        bytes,
        sha256: Some(sha256.into()),
    };
    let files = FILE_NAMES.into_iter().zip(checksums).map(file).collect();
    Download::new(mirrors.iter().copied(), files).fetch(&folder, progress)?;
    idx::read_split(&folder)
}
