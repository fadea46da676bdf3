use std::fmt;
use std::path::Path;

#[derive(Clone, Copy, Debug, Default)]
pub struct Particle {
    pub position: f32,
    speed: f32,
}

impl Particle {
    pub fn moving(speed: f32) -> Self {
        Self { speed, ..Self::default() }
    }

    pub fn advance(&mut self, time: f32) {
        self.position += self.speed * time;
    }

    pub fn save(&self, path: &Path) -> std::io::Result<()> {
        std::fs::write(path, self.to_string())
    }
}

impl fmt::Display for Particle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at {}", self.position)
    }
}
