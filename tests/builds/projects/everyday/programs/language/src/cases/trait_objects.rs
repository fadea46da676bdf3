trait Shape {
    fn area(&self) -> u64 {
        111
    }
}

struct Point;
struct Square(u32);

impl Shape for Point {}

impl Shape for Square {
    fn area(&self) -> u64 {
        u64::from(self.0).pow(2)
    }
}

fn all_shapes() -> Vec<Box<dyn Shape>> {
    vec![Box::new(Point), Box::new(Square(2))]
}

fn value(i: u32) -> u64 {
    let shapes: [&dyn Shape; 2] = [&Point, &Square(i)];
    shapes[i as usize % 2].area()
}
