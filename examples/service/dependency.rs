//! The mock dependency, whose health the example controls.

use std::io;
use std::sync::{Arc, Mutex};

use crate::mock_server::{self, create_response};

#[derive(Clone, Copy, Debug)]
pub enum Health {
    Healthy,
    /// Every second request gets a 503.
    Degraded,
    /// Every request gets a 503.
    Down,
    /// No request gets a response.
    Hanging,
}

struct State {
    health: Health,
    request_count: u32,
}

pub struct Dependency {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Dependency {
    pub async fn start_server() -> io::Result<Self> {
        let state = Arc::new(Mutex::new(State { health: Health::Healthy, request_count: 0 }));
        let server_state = state.clone();
        let url = mock_server::start_server(move |_| {
            let mut state = server_state.lock().unwrap();
            state.request_count += 1;
            let status = match state.health {
                Health::Degraded if state.request_count.is_multiple_of(2) => 503,
                Health::Healthy | Health::Degraded => 200,
                Health::Down => 503,
                Health::Hanging => return None,
            };
            Some(create_response(status, &[]))
        });
        Ok(Self { url: url.await?, state })
    }

    pub fn set_health(&self, health: Health) {
        self.state.lock().unwrap().health = health;
    }

    /// Returns the number of requests since the previous call.
    pub fn take_request_count(&self) -> u32 {
        std::mem::take(&mut self.state.lock().unwrap().request_count)
    }
}
