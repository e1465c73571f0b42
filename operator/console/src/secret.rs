//! Random text that only its holder knows.

use subtle::ConstantTimeEq;

pub struct Secret(String);

impl Secret {
    pub fn random() -> Self {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).expect("the operating system has random bytes");
        Self(format!("{:032x}", u128::from_le_bytes(bytes)))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn is(&self, text: &str) -> bool {
        self.0.as_bytes().ct_eq(text.as_bytes()).into()
    }
}
