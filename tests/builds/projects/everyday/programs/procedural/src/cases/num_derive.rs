use num_derive::{FromPrimitive, ToPrimitive};
use num_traits::{FromPrimitive, ToPrimitive};

#[derive(FromPrimitive, ToPrimitive)]
enum Material {
    Air = 1,
    Water = 4,
    Rock = 9,
}

fn value(i: u32) -> u64 {
    Material::from_u32(i).and_then(|it| it.to_u64()).map_or(0, |it| it + 100)
}
