//! The models that are known by their revisions and hashes.

use crewbook_folder::spec::ModelSpec;

/// A model's revision, and the SHA-256 and size of each of its files, in the order of
/// [`FILES`]. Split weights have an entry for each part.
pub struct Pin {
    pub repository: &'static str,
    pub(super) revision: &'static str,
    pub(super) files: &'static [(&'static str, u64)],
}

impl Pin {
    /// The name of the file at this place in `files`.
    pub(super) fn name(&self, at: usize) -> String {
        match (at, self.files.len() - 2) {
            (0 | 1, _) | (_, 1) => FILES[at].to_owned(),
            (_, parts) => format!("model-{:05}-of-{parts:05}.safetensors", at - 1),
        }
    }
}

/// The small ones come first, so that a model that cannot be used is refused early.
pub(super) const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

const TOKENIZER: (&str, u64) =
    ("9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c", 2_104_556);
pub(super) const PINS: [Pin; 4] = [
    Pin {
        repository: "HuggingFaceTB/SmolLM3-3B",
        revision: "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
        files: &[
            ("c72b1031274ff4626e434d0019e88e95a767460135db9ee492eb80652b786af1", 1915),
            ("7b6a500b662a34eb3f0374db856ba4ad7de4c81040571d78dc0d357238930005", 17_208_819),
            ("e5eed4113a925264c33e3cdf76cd9f547c06a207ef2270914a7274a2bf685ffd", 4_966_315_264),
            ("6c3ad90646457295723e4da5ee8afac47006e20407b122df5174693dd8d68a43", 1_183_919_744),
        ],
    },
    Pin {
        repository: ModelSpec::BUILT_IN,
        revision: "31b70e2e869a7173562077fd711b654946d38674",
        files: &[
            ("994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea", 908),
            TOKENIZER,
            ("f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8", 3_422_777_952),
        ],
    },
    Pin {
        repository: "HuggingFaceTB/SmolLM2-360M-Instruct",
        revision: "a10cc1512eabd3dde888204e902eca88bddb4951",
        files: &[
            ("224f72354f10d617a359cc82ad15a3c96e866b9b2ffadb81997eeea9e88e22ee", 846),
            TOKENIZER,
            ("e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e", 723_674_912),
        ],
    },
    Pin {
        repository: "HuggingFaceTB/SmolLM2-135M-Instruct",
        revision: "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        files: &[
            ("8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a", 861),
            TOKENIZER,
            ("5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c", 269_060_552),
        ],
    },
];

pub const ENGLISH: Pin = Pin {
    repository: "sentence-transformers/all-MiniLM-L6-v2",
    revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    files: &[
        ("953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41", 612),
        ("be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037", 466_247),
        ("53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db", 90_868_376),
    ],
};

pub const MULTILINGUAL: Pin = Pin {
    repository: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    revision: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    files: &[
        ("6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e", 645),
        ("2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8", 9_081_518),
        ("eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b", 470_641_600),
    ],
};

pub const RERANKER: Pin = Pin {
    repository: "cross-encoder/ms-marco-MiniLM-L6-v2",
    revision: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    files: &[
        ("380e02c93f431831be65d99a4e7e5f67c133985bf2e77d9d4eba46847190bacc", 794),
        ("d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66", 711_396),
        ("821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae", 90_870_598),
    ],
};
