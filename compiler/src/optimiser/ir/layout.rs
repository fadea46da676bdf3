//! The sizes of LLVM's types on the GPU.

use super::text::fields;

/// The bytes between two elements of this type, or `None` if it is not known here.
pub fn size_of_type(ty: &str) -> Option<i128> {
    layout(ty).map(|[size, _]| size as i128)
}

/// The size and the alignment.
fn layout(ty: &str) -> Option<[u64; 2]> {
    let ty = ty.trim();
    let scalar = |size| Some([size; 2]);
    match ty {
        "i1" | "i8" => scalar(1),
        "i16" | "half" | "bfloat" => scalar(2),
        "i32" | "float" => scalar(4),
        "i64" | "double" => scalar(8),
        "i128" => scalar(16),
        _ if ty == "ptr" || ty.starts_with("ptr addrspace(") => scalar(8),
        _ if ty.starts_with('{') || ty.starts_with("<{") => {
            let mut size = 0u64;
            let mut alignment = 1;
            for field in fields(ty, ty.find('{')? + 1) {
                let [own_size, own_alignment] = layout(&ty[field])?;
                let own_alignment = if ty.starts_with('<') { 1 } else { own_alignment };
                size = size.next_multiple_of(own_alignment) + own_size;
                alignment = alignment.max(own_alignment);
            }
            Some([size.next_multiple_of(alignment), alignment])
        }
        _ if ty.starts_with(['[', '<']) => {
            let (count, element) = ty[1..ty.len() - 1].split_once(" x ")?;
            let [size, alignment] = layout(element)?;
            let size = size.checked_mul(count.parse().ok()?)?;
            match ty.starts_with('<') {
                true => scalar(size).filter(|_| size.is_power_of_two() && element != "i1"),
                false => Some([size, alignment]),
            }
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_have_their_padding() {
        let types = ["{ i8, [3 x double], i16 }", "<{ i8, i32 }>", "<4 x float>", "%named", "i24"];
        assert_eq!(types.map(super::size_of_type), [Some(40), Some(5), Some(16), None, None]);
    }
}
