//! The `llama-server` command of a launch.
//!
//! The server's automatic fitting changes only the context and the placement, and leaves alone what the command sets.
//! So every command sets both.

use itertools::Itertools;

use super::host_caches::HostCacheLimits;
use super::settings::ServerSettings;
use super::{DEFAULT_BATCH, batch_tokens, draft, pooling, projector, registry};
use crate::device::Platform;
use crate::estimate::command::CommandLine;
use crate::estimate::{CacheType, FlashAttention, Invocation, Launch, ModelSource, NoCommand};
use crate::model::Variant;

const NO_PROJECTOR: NoCommand = NoCommand("We know of no published projector that the command could name.");
const NO_DRAFT: NoCommand = NoCommand("We know of no published file for the draft.");
const NO_SCALING: NoCommand =
    NoCommand("llama-server stops at the native context, and YaRN cannot stretch this model's positions further.");
const SCALED_DRAFT: NoCommand =
    NoCommand("Past the native context, llama-server would stretch the draft's positions by the model's factor.");

pub fn llama_server(launch: Launch, invocation: &Invocation) -> Result<CommandLine, NoCommand> {
    let options = launch.options();
    let [key_type, value_type] = launch.cache_types().map(cache_type_name);
    let host_caches = HostCacheLimits::new(launch, invocation)?;

    let (ubatch, batch) = match launch.variant.record.pooling {
        Some(_) => {
            let tokens = pooling::batch_tokens(launch, invocation.context);
            (Some(tokens), Some(tokens))
        }
        None => (options.ubatch, Some(batch_tokens(options)).filter(|tokens| *tokens != DEFAULT_BATCH)),
    };

    let line = model_arguments(program(launch), launch.variant, invocation.source)?;
    let line = pooling::arguments(line, launch)?.option("--port", launch.settings.port());
    let line = projector_arguments(line, launch, invocation.source)?
        .option("-c", Some(invocation.context.saturating_mul(options.sequences.unwrap_or(1))))
        .option("-np", options.sequences);
    let line = scaling_arguments(line, launch, invocation.context)?;
    let line = placement_arguments(line, launch)
        .option("-ctk", key_type)
        .option("-ctv", value_type)
        .option("-fa", flash_attention(launch))
        .option("-ub", ubatch)
        .option("-b", batch)
        .flag("--swa-full", options.swa_full)
        .option("--cache-ram", host_caches.prompt_cache_mib)
        .option("--ctx-checkpoints", host_caches.checkpoints);
    draft_arguments(line, launch)
}

/// By default CUDA numbers the fastest card first. An uneven split needs the order that nvidia-smi shows.
fn program(launch: Launch) -> CommandLine {
    if launch.platform.is_cuda() && !launch.settings.layer_split.iter().all_equal() {
        CommandLine::new(&["env", "CUDA_DEVICE_ORDER=PCI_BUS_ID", "llama-server"])
    } else {
        CommandLine::new(&["llama-server"])
    }
}

fn model_arguments(line: CommandLine, variant: &Variant, source: &ModelSource) -> Result<CommandLine, NoCommand> {
    let file = variant.files.first().ok_or(NoCommand::NO_FILE)?;
    Ok(match source {
        ModelSource::Hub { .. } => line.option("-hf", Some(source.location()?)).option("-hff", Some(&file.path)),
        _ => line.option("-m", Some(source.local_file(variant).ok_or(NoCommand::NO_FILE)?)),
    })
}

/// Left to itself, `-hf` fetches the projector whose bits are nearest to the model's, which need not be the priced one.
fn projector_arguments(line: CommandLine, launch: Launch, source: &ModelSource) -> Result<CommandLine, NoCommand> {
    let Some(file) = projector::file(launch) else {
        return Ok(line.flag("--no-mmproj", matches!(source, ModelSource::Hub { .. })));
    };
    let line = match launch.settings.projector.as_ref().map_or(source, |named| &named.source) {
        ModelSource::Hub { repo, .. } => line.option("--mmproj-url", Some(hub_address(repo, file)?)),
        folder => line.option("--mmproj", Some(folder.local_file(file).ok_or(NO_PROJECTOR)?)),
    };
    Ok(line
        .option("--image-max-tokens", projector::image_token_limit(launch))
        .flag("--no-mmproj-offload", launch.platform == Platform::Cpu))
}

/// The server takes the address as it is, so a name that would need escaping has none. `-hf` also reads `main`.
fn hub_address(repo: &str, projector: &Variant) -> Result<String, NoCommand> {
    let path = format!("{repo}/resolve/main/{}", projector.files.first().ok_or(NO_PROJECTOR)?.path);
    let is_plain = path.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-+".contains(letter));
    if is_plain && !path.contains("..") { Ok(format!("https://huggingface.co/{path}")) } else { Err(NO_PROJECTOR) }
}

/// The server cuts each slot to the native context. Recent builds multiply that by the YaRN factor, and older ones
/// such as b9222 do not, so the command also states the product.
fn scaling_arguments(line: CommandLine, launch: Launch, context: u64) -> Result<CommandLine, NoCommand> {
    let Some(native) = launch.variant.record.native_context.filter(|native| context > *native) else { return Ok(line) };
    let scalable = registry::architecture(launch.variant).filter(|_| launch.variant.storage.has_unscaled_rope);
    let architecture = scalable.ok_or(NO_SCALING)?;
    if launch.settings.draft.is_some() {
        return Err(SCALED_DRAFT);
    }
    // The server divides by the factor's inverse as a float, which is exact only for a power of two.
    let factor = context.div_ceil(native).next_power_of_two();
    Ok(line
        .option("--rope-scaling", Some("yarn"))
        .option("--rope-scale", Some(factor))
        .option("--yarn-orig-ctx", Some(native))
        .option("--override-kv", Some(format!("{architecture}.context_length=int:{}", native * factor))))
}

fn placement_arguments(line: CommandLine, launch: Launch) -> CommandLine {
    if launch.platform == Platform::Cpu {
        return line.option("-dev", Some("none"));
    }
    let options = launch.options();
    // Without `-ngl`, the server moves layers to the host whenever less than 1 GiB would be free.
    line.option("-ngl", Some(options.gpu_layers.map_or("all".into(), |layers| layers.to_string())))
        .option("-ncmoe", Some(options.cpu_moe_layers).filter(|layers| *layers > 0))
        .option("-ts", tensor_split(launch))
        .option("-sm", launch.settings.is_second_server.then_some("none"))
}

/// `auto` turns flash attention off if the scheduler happens to move the attention of the host's last layer to a card,
/// as it does in LFM2. The buffer is then many times as large, so with layers on the host the command leaves no choice.
fn flash_attention(launch: Launch) -> Option<FlashAttention> {
    let options = launch.options();
    if options.flash_attention != FlashAttention::Auto {
        return Some(options.flash_attention);
    }
    let first_on_cards = launch.model.positions_on_cards(options.gpu_layers).start;
    let server = || ServerSettings::new(&launch.model.all_groups(), first_on_cards, launch);
    (first_on_cards > 0 && server().is_ok_and(|server| server.flash_attention)).then_some(FlashAttention::On)
}

/// Without it, the server splits by each card's free memory.
fn tensor_split(launch: Launch) -> Option<String> {
    match launch.settings.layer_split.as_slice() {
        _ if launch.options().gpus == 1 => None,
        [] => Some(vec!["1"; launch.options().gpus as usize].join(",")),
        layers => Some(layers.iter().join(",")),
    }
}

fn draft_arguments(line: CommandLine, launch: Launch) -> Result<CommandLine, NoCommand> {
    let Some(attachment) = &launch.settings.draft else {
        return Ok(line.option("--spec-type", launch.options().mtp.then_some("draft-mtp")));
    };
    let file = attachment.variant.files.first().ok_or(NO_DRAFT)?;
    let line = match &attachment.source {
        // Beside `-hfd`, `-md` names a file in that repo.
        ModelSource::Hub { .. } => line.option("-hfd", Some(attachment.location()?)).option("-md", Some(&file.path)),
        folder => line.option("-md", Some(folder.local_file(&attachment.variant).ok_or(NO_DRAFT)?)),
    };
    Ok(line
        .option("-ngld", (launch.platform != Platform::Cpu).then_some("all"))
        .option("--spec-type", Some(draft::spec_type(&attachment.variant))))
}

/// Absent for the default.
fn cache_type_name(kind: CacheType) -> Option<&'static str> {
    match kind {
        CacheType::F16 => None,
        CacheType::Fp8 => Some("f8_e4m3"),
        _ => Some(kind.into()),
    }
}
