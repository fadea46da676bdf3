//! The API seen inside warplend kernels.
