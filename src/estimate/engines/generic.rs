//! No engine named: the layout's own cache, and a flat allowance for the rest.

use super::layered::{Layered, Split};
use super::layout::{CacheTypes, Caches, F16, F32, state_bytes, wide};
use super::model::{Group, Model};
use super::{Buffers, Range, Refusal, Run, narrow};

pub fn prepare(model: Model, run: Run) -> Result<Layered<impl Fn(u64) -> Buffers + use<>>, Refusal> {
    let split = Split::new(model, run.settings.gpus)?;
    let groups = model.all_groups();
    let mut caches = Caches::default();
    for group in &groups {
        if let Some(attention) = group.layer.attention {
            caches.add_layers(attention, run.sequences() * group.count, CacheTypes::of(run.settings));
        }
    }
    let allowances = &run.constants.allowances;
    let of_weights = wide(split.most_weights()) * wide(allowances.generic_weights_percent) / 100;
    let most = (allowances.generic_mib.bytes() + of_weights).max(allowances.generic_least_mib.bytes());
    let compute_range = Range::new(allowances.least_compute_mib.bytes().min(most), most);
    let state = narrow(run.sequences() * state_a_sequence(&groups));
    let price = move |context| Buffers {
        kv_cache: narrow(caches.bytes(|reach| reach.entries(context, 0))),
        state,
        compute: compute_range.low,
        compute_range,
        ..Buffers::default()
    };
    Ok(Layered { split, price })
}

/// With 16-bit convolutions and f32 matrices.
pub fn state_a_sequence(groups: &[Group]) -> u128 {
    let a_layer = |group: &Group| {
        group.layer.recurrent.map_or(0, |mixer| state_bytes(mixer, F16, F32)) + wide(group.layer.tail_bytes)
    };
    groups.iter().map(|group| group.count * a_layer(group)).sum()
}
