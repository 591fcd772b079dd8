//! What a user can choose.

use std::time::Duration;
use std::{env, io};

/// Which network a job uses, and how patient it is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// libfabric's provider, such as `tcp` or `verbs`. `None` is the first that it offers.
    pub provider: Option<String>,
    /// The interface or device, such as `eth0` or `mlx5_0`. `None` is the first but loopback.
    pub interface: Option<String>,
    /// How long a peer may be silent before it is lost. `None` is for ever.
    pub timeout: Option<Duration>,
    /// Takes the paths of the most demanding provider, whatever this one offers: every buffer
    /// registered, the provider's keys, virtual addresses, short writes and reads, and no inject.
    pub plain: bool,
}

impl Settings {
    /// libfabric's own choice, and 30 seconds.
    pub const fn new() -> Self {
        let timeout = Some(Duration::from_secs(30));
        Self { provider: None, interface: None, timeout, plain: false }
    }

    /// The settings that `RMA_FABRIC_PROVIDER`, `RMA_FABRIC_INTERFACE` and `RMA_FABRIC_TIMEOUT` ask
    /// for. The last is in seconds, and 0 is for ever.
    ///
    /// # Errors
    ///
    /// If the time-out is not 0, or a number from 1 up.
    pub fn from_environment() -> io::Result<Self> {
        let variable = |name| {
            let value = env::var_os(format!("RMA_FABRIC_{name}")).filter(|value| !value.is_empty());
            value.map(|value| value.to_string_lossy().into_owned())
        };
        let timeout = variable("TIMEOUT").map_or(Ok(Self::new().timeout), |text| timeout(&text))?;
        let (provider, interface) = (variable("PROVIDER"), variable("INTERFACE"));
        Ok(Self { provider, interface, timeout, ..Self::new() })
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::new()
    }
}

fn timeout(text: &str) -> io::Result<Option<Duration>> {
    match text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
        Some(Duration::ZERO) => Ok(None),
        Some(span) if span.as_secs() >= 1 => Ok(Some(span)),
        _ => Err(io::Error::other(format!(
            "RMA_FABRIC_TIMEOUT is {text:?}: expected 1 or more seconds, or 0 for no limit"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_zero_or_at_least_a_second() {
        assert_eq!(timeout("0").unwrap(), None);
        assert_eq!(timeout("2.5").unwrap(), Some(Duration::from_millis(2500)));
        for bad in ["0.5", "-1", "inf", "NaN", "3s"] {
            assert!(timeout(bad).unwrap_err().to_string().contains(bad));
        }
    }
}
