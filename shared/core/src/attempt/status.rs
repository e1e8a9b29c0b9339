//! The two sets of names for where a delivery stands: the ledger's, and the one that merchants see.

crate::named_enum! {
    pub enum LedgerStatus {
        Pending = "pending",
        Delivering = "delivering",
        Success = "success",
        Error = "error",
        Exhausted = "exhausted",
    }
}

crate::named_enum! {
    pub enum DeliveryStatus {
        Queued = "queued",
        Sending = "sending",
        Delivered = "delivered",
        RetryScheduled = "retry_scheduled",
        Failed = "failed",
        Undeliverable = "undeliverable",
    }
}
