//! Parquet's hybrid of repeated runs and bit-packed runs.

use arrow::buffer::BooleanBuffer;
use prost::encoding::encode_varint;

/// Writes the definition levels of a flat column, after their length.
pub(super) fn write_levels(present: &BooleanBuffer, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    let count = present.count_set_bits();
    if count == 0 || count == present.len() {
        write_repeated((count > 0).into(), present.len(), 1, out);
    } else {
        // Arrow's bitmap is a bit-packed run as it stands.
        write_packed_header(present.len(), out);
        out.extend_from_slice(&present.sliced()[..present.len().div_ceil(8)]);
    }
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// Writes indices into a dictionary of `entries` values, after their width in bits.
pub(super) fn write_indices(indices: &[u16], entries: usize, out: &mut Vec<u8>) {
    let width = entries.saturating_sub(1).max(1).ilog2() as usize + 1;
    out.push(width as u8);
    // Only the last packed run may be padded, so runs are looked for in whole blocks. A block is
    // long enough to save more bytes than its run's header costs.
    let block = if width > 4 { 8 } else { 32 };
    let is_all = |block: &[u16], value: u16| block.iter().fold(0, |d, v| d | v ^ value) == 0;
    let mut rest = indices;
    while let Some(&first) = rest.first() {
        let repeated = rest.chunks(block).take_while(|b| is_all(b, first)).count();
        let blocks = match repeated {
            0 => rest.chunks(block).take_while(|b| !is_all(b, b[0])).count(),
            _ => repeated,
        };
        let run;
        (run, rest) = rest.split_at(rest.len().min(blocks * block));
        if repeated > 0 {
            write_repeated(first, run.len(), width, out);
        } else {
            write_packed_header(run.len(), out);
            pack(run, width, out);
        }
    }
}

/// Writes `width` bits of each value, lowest first, padded to a multiple of eight values.
pub(super) fn pack(values: &[u16], width: usize, out: &mut Vec<u8>) {
    let (groups, rest) = values.as_chunks::<8>();
    let mut padded = [0; 8];
    padded[..rest.len()].copy_from_slice(rest);
    for group in groups.iter().chain((!rest.is_empty()).then_some(&padded)) {
        let half = |four: &[u16]| {
            let last_first = four.iter().rev();
            u128::from(last_first.fold(0, |bits, value| bits << width | u64::from(*value)))
        };
        let bits = half(&group[..4]) | half(&group[4..]) << (4 * width);
        let end = out.len() + width;
        out.extend_from_slice(&bits.to_le_bytes());
        out.truncate(end);
    }
}

fn write_repeated(value: u16, count: usize, width: usize, out: &mut Vec<u8>) {
    encode_varint((count as u64) << 1, out);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8)]);
}

fn write_packed_header(count: usize, out: &mut Vec<u8>) {
    encode_varint((count.div_ceil(8) as u64) << 1 | 1, out);
}
