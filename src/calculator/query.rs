//! A question as an address holds it, and its reading into the core's requests.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use strum::VariantNames;

use super::fetch::{Attempt, Interruption};
use crate::device::{Device, Devices, GIB, Machine, MachineError, MachineSpec, Platform};
use crate::estimate::{Options, Profile};
use crate::fit::{Answer, ListOptions, Request};
use crate::text::units::{parse_bytes, parse_date, parse_params, parse_tokens};

/// Most keys are the options of `vramdex fit` and `vramdex plan` with the same names. A size without a unit is in GiB,
/// a number of parameters without one is in billions, and a switch is on if it has any value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[derive(strum::Display, strum::EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Key {
    /// `fit`, `device`, `matrix`, `plan` or `accuracy`. Only the page reads it.
    View,
    /// An id, a Hub address, `REPO:QUANT`, an Ollama tag or a loose name.
    #[strum(to_string = "model", serialize = "repo")]
    Model,
    /// `hub` reads the model from the Hub, and `disk` from the chosen files, in place of the catalog. `repo` leaves out
    /// the quantizations that other repos publish.
    From,
    /// An id or a name, `cpu`, or a platform and size such as `metal:20`. Unequal cards have commas between them.
    Device,
    Gpus,
    Reserve,
    WiredLimit,
    Ram,
    RamBandwidth,
    Variant,
    Engine,
    /// The id of a profile of the `v1` JSON, which stands for its engine and cache type.
    Profile,
    #[strum(to_string = "context", serialize = "least")]
    Context,
    Sequences,
    CacheType,
    CacheTypeK,
    CacheTypeV,
    FlashAttn,
    UbatchSize,
    SwaFull,
    GpuLayers,
    NCpuMoe,
    Overhead,
    QuantizeEmbeddings,
    /// Loads the model's own vision tower or projector.
    Mmproj,
    Mtp,
    /// A model of the catalog, to load beside it as a draft.
    Draft,
    /// Words that a list's models, or the devices of a matrix or a plan, must have in their names.
    Filter,
    Sort,
    MinParams,
    MaxParams,
    MinSpeed,
    Since,
    /// Lists only models that can see images.
    Vision,
    /// Also lists the models that are not tuned for chat.
    BaseModels,
    /// Lists only published files of exact shapes.
    Exact,
    Quantize,
    /// How many rows a list or a plan has at most.
    Rows,
    /// The accuracy view's chart. Only the page reads it.
    Plot,
}

/// What is left out is chosen as `vramdex fit` chooses it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(extend("propertyNames" = {"$ref": "#/$defs/Key"}))]
pub struct Query(BTreeMap<Key, String>);

/// Links come with other people's keys, and forms with empty values. Both are passed over.
impl<'de> Deserialize<'de> for Query {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut query = Self::default();
        for (key, value) in BTreeMap::<String, String>::deserialize(deserializer)? {
            if let Ok(key) = key.parse() {
                query = query.with(key, value.trim());
            }
        }
        Ok(query)
    }
}

impl Query {
    pub fn get(&self, key: Key) -> Option<&str> {
        self.0.get(&key).map(String::as_str)
    }

    pub fn has(&self, key: Key) -> bool {
        self.0.contains_key(&key)
    }

    /// An empty value removes the key.
    pub fn with(mut self, key: Key, value: impl Display) -> Self {
        match value.to_string() {
            text if text.is_empty() => self.0.remove(&key),
            text => self.0.insert(key, text),
        };
        self
    }

    pub fn without(mut self, keys: &[Key]) -> Self {
        self.0.retain(|key, _| !keys.contains(key));
        self
    }

    /// Less what only a list, a matrix or a plan reads.
    pub fn for_one_answer(&self) -> Self {
        let mut query = self.clone();
        query.0.retain(|key, _| (Key::Model..Key::Filter).contains(key));
        query
    }

    /// The question that has this answer, and keeps its variant, engine and context when something else changes.
    pub fn pinned_to(&self, answer: &Answer) -> Self {
        let query = self.for_one_answer().with(Key::Variant, &answer.variant);
        query.with(Key::Engine, answer.engine).with(Key::Context, answer.context)
    }

    /// Less what belongs to one model.
    pub fn for_model(&self, model: &str) -> Self {
        let of_model = [Key::From, Key::Variant, Key::GpuLayers, Key::NCpuMoe, Key::Mmproj, Key::Mtp, Key::Draft];
        self.clone().without(&of_model).with(Key::Model, model)
    }

    /// Less what belongs to one device.
    pub fn for_device(&self, device: &str) -> Self {
        let of_device = [Key::Gpus, Key::Reserve, Key::WiredLimit, Key::GpuLayers, Key::NCpuMoe];
        self.clone().without(&of_device).with(Key::Device, device)
    }

    /// With arguments of `vramdex fit`, as advice gives them.
    pub fn with_arguments(mut self, arguments: &[String]) -> Self {
        for pair in arguments.chunks(2) {
            if let [flag, value] = pair
                && let Ok(key) = flag.trim_start_matches('-').parse()
            {
                self = self.with(key, value);
            }
        }
        self.simplified()
    }

    /// With a profile spelt out, and with one cache type in place of two equal ones.
    pub fn simplified(mut self) -> Self {
        if let Some(profile) = Profile::all().into_iter().find(|profile| self.get(Key::Profile) == Some(profile.id)) {
            self = self.without(&[Key::Profile]).with(Key::Engine, profile.engine);
            self = profile.cache_type.into_iter().fold(self, |query, kind| query.with(Key::CacheType, kind));
        }
        match self.get(Key::CacheTypeK).filter(|kind| self.get(Key::CacheTypeV) == Some(kind)).map(str::to_owned) {
            Some(kind) => self.without(&[Key::CacheTypeK, Key::CacheTypeV]).with(Key::CacheType, kind),
            None => self,
        }
    }

    pub fn request(&self, devices: &Devices) -> Attempt<Request> {
        if let Some(profile) = self.get(Key::Profile) {
            return Err(Interruption::at(Key::Profile, format!("there is no profile `{profile}`")));
        }
        let cache_type = self.choice(Key::CacheType)?;
        let gpu_layers: Option<i64> = self.number(Key::GpuLayers)?;
        let options = Options {
            sequences: self.number(Key::Sequences)?,
            cache_type_k: self.choice(Key::CacheTypeK)?.or(cache_type),
            cache_type_v: self.choice(Key::CacheTypeV)?.or(cache_type),
            flash_attention: self.choice(Key::FlashAttn)?.unwrap_or_default(),
            ubatch: self.number(Key::UbatchSize)?,
            swa_full: self.has(Key::SwaFull),
            gpu_layers: gpu_layers.and_then(|layers| layers.try_into().ok()),
            cpu_moe_layers: self.number(Key::NCpuMoe)?.unwrap_or(0),
            gpus: self.number(Key::Gpus)?.unwrap_or(1),
            vision: self.has(Key::Mmproj),
            mtp: self.has(Key::Mtp),
            overhead: self.size(Key::Overhead)?,
        };
        Ok(Request {
            variant: self.get(Key::Variant).map(str::to_owned),
            quantize_embeddings: self.has(Key::QuantizeEmbeddings),
            engine: self.choice(Key::Engine)?,
            context: self.read(Key::Context, &|text| parse_tokens(text).map_err(|error| error.to_string()))?,
            options,
            machine: self.machine(devices, options.gpus)?,
        })
    }

    pub fn list_options(&self) -> Attempt<ListOptions> {
        let params = |text: &str| match figure(text) {
            Some(billions) => Ok((billions * 1e9) as u64),
            None => parse_params(text).map_err(|error| error.to_string()),
        };
        Ok(ListOptions {
            top: self.number(Key::Rows)?,
            order: self.choice(Key::Sort)?.unwrap_or_default(),
            min_params: self.read(Key::MinParams, &params)?,
            max_params: self.read(Key::MaxParams, &params)?,
            min_tokens_per_s: self.figure(Key::MinSpeed)?,
            since: self.read(Key::Since, &|text| parse_date(text).map_err(|error| error.to_string()))?,
            only_vision: self.has(Key::Vision),
            name: self.get(Key::Filter).map(str::to_owned),
            with_base_models: self.has(Key::BaseModels),
        })
    }

    pub fn device_names(&self) -> Vec<String> {
        self.get(Key::Device).into_iter().flat_map(|names| names.split(',')).map(|name| name.trim().into()).collect()
    }

    fn machine(&self, devices: &Devices, gpus: u64) -> Attempt<Machine> {
        let spec = MachineSpec {
            devices: self.device_names(),
            memory: None,
            reserve: self.size(Key::Reserve)?,
            wired_limit: self.size(Key::WiredLimit)?,
            ram: self.size(Key::Ram)?,
            ram_bandwidth_gb_s: self.figure(Key::RamBandwidth)?,
        };
        let machine = if spec.devices.iter().any(|name| unlisted_device(name).is_some()) {
            let card = |name: &String| unlisted_device(name).map_or_else(|| devices.find(name).cloned(), Ok);
            let cards = spec.devices.iter().map(card).collect::<Result<_, _>>().map_err(MachineError::from);
            cards.and_then(|cards| spec.apply_to(Machine { cards, ..Machine::default() }, gpus))
        } else {
            spec.resolve(devices, gpus)
        };
        machine.map_err(|error| {
            let message = error.to_string();
            let named = message.split_whitespace().find_map(|word| word.strip_prefix("--")?.parse().ok());
            let key = if matches!(error, MachineError::RamDiffers { .. }) { Some(Key::Ram) } else { named };
            Interruption::at(key.unwrap_or(Key::Device), message)
        })
    }

    fn read<T>(&self, key: Key, parse: &dyn Fn(&str) -> Result<T, String>) -> Attempt<Option<T>> {
        self.get(key).map(parse).transpose().map_err(|cause| Interruption::at(key, format!("--{key}: {cause}")))
    }

    pub fn number<T: FromStr>(&self, key: Key) -> Attempt<Option<T>> {
        self.read(key, &|text| text.parse().map_err(|_| format!("`{text}` is not a whole number from 0 up")))
    }

    pub fn figure(&self, key: Key) -> Attempt<Option<f64>> {
        self.read(key, &|text| figure(text).ok_or_else(|| format!("`{text}` is not a number from 0 up")))
    }

    fn size(&self, key: Key) -> Attempt<Option<u64>> {
        self.read(key, &|text| size(text).ok_or_else(|| format!("`{text}` is not a size, such as 16 or 512MiB")))
    }

    fn choice<T: FromStr + VariantNames>(&self, key: Key) -> Attempt<Option<T>> {
        self.read(key, &|text| text.parse().map_err(|_| format!("`{text}` is none of {}", T::VARIANTS.join(", "))))
    }
}

fn figure(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

/// The page's fields are labelled in GiB, so a size needs no unit here.
pub fn size(text: &str) -> Option<u64> {
    figure(text).map(|gib| (gib * GIB as f64) as u64).or_else(|| parse_bytes(text).ok())
}

/// A device known by its platform and size alone, as in `metal:20`.
pub fn unlisted_device(name: &str) -> Option<Device> {
    let (platform, memory) = name.split_once(':')?;
    let platform: Platform = platform.parse().ok()?;
    let device = Device::unlisted(platform, size(memory).filter(|bytes| *bytes > 0)?);
    // Its label goes on with its size.
    Some(Device { name: Some(format!("{} with", platform_name(platform))), ..device })
}

/// For people: one device of this platform.
pub fn platform_name(platform: Platform) -> &'static str {
    match platform {
        Platform::Cuda => "NVIDIA card",
        Platform::CudaUnified => "NVIDIA unified system",
        Platform::Metal => "Mac",
        Platform::Rocm => "AMD card",
        Platform::RocmUnified => "AMD unified system",
        Platform::Vulkan => "Vulkan card",
        Platform::VulkanUnified => "Integrated GPU",
        Platform::Cpu => "CPU",
    }
}
