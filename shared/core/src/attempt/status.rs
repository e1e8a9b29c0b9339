//! The two sets of names for where a delivery stands: the ledger's, and the one that merchants see.

crate::named_enum! {
    /// A delivery's status as the ledger view, `/dispatch`, names it.
    pub enum LedgerStatus {
        Pending = "pending",
        Delivering = "delivering",
        Success = "success",
        Error = "error",
        Exhausted = "exhausted",
    }
}

crate::named_enum! {
    /// A delivery's status as the merchant view, `/delivery`, names it.
    pub enum DeliveryStatus {
        Queued = "queued",
        Sending = "sending",
        Delivered = "delivered",
        RetryScheduled = "retry_scheduled",
        Failed = "failed",
        Undeliverable = "undeliverable",
    }
}
