//! What every release must hold to: its limits, its secrets, its manual, and what earlier ones have stored.

mod leaks;
mod limits;
mod manual;
mod stored;
