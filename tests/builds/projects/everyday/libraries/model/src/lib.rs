use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spring {
    pub stiffness: f32,
    #[serde(default)]
    pub rest_length: f32,
}

#[derive(Debug, thiserror::Error)]
pub enum SpringError {
    #[error("stretched to {0}")]
    Broken(f32),
}

impl Spring {
    pub fn force(&self, length: f32) -> Result<f32, SpringError> {
        if length > 50.0 {
            return Err(SpringError::Broken(length));
        }
        Ok(self.stiffness * (self.rest_length - length))
    }
}
