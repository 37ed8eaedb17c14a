//! The hard budget: reserve the worst case before a call is sent, and settle after.

mod cashier;
mod ledger;
mod pace;
mod prices;
mod quota;
mod slots;

pub use self::cashier::Cashier;
pub use self::ledger::{Ledger, Means};
pub use self::prices::{Costs, Prices};
pub use self::slots::Slots;
