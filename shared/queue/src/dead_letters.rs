//! Reading the dead-letter queues.

use crate::{Queue, QueueError, Queues, Received, Result};
use aws_sdk_sqs::types::{DeleteMessageBatchRequestEntry, MessageSystemAttributeName};
use hookledger_core::time::Time;

/// The handle with which a received dead letter is deleted.
pub struct Receipt(String);

impl Queues {
    /// Receives up to ten dead letters, with their receipts. They come back unless they are deleted.
    pub async fn receive_dead(&self, queue: Queue) -> Result<(Vec<Received>, Vec<Receipt>)> {
        use MessageSystemAttributeName::SentTimestamp;
        // A short poll asks only some of SQS's servers, and can miss a lone message.
        let request =
            self.sqs.receive_message().queue_url(self.url(queue)).max_number_of_messages(10).wait_time_seconds(1);
        let request = request.message_system_attribute_names(SentTimestamp);
        let output = request.send().await.map_err(|error| QueueError::new("SQS", error))?;
        let letter = |message: aws_sdk_sqs::types::Message| {
            let sent_at = Time::from_millis(message.attributes()?.get(&SentTimestamp)?.parse().ok()?);
            let received = Received { id: message.message_id?, body: message.body?, sent_at, again: true };
            Some((received, Receipt(message.receipt_handle?)))
        };
        Ok(output.messages.into_iter().flatten().filter_map(letter).collect())
    }

    /// Deletes up to ten dead letters. One whose deletion fails is simply handled again.
    pub async fn delete_dead(&self, queue: Queue, letters: Vec<Receipt>) -> Result<()> {
        if letters.is_empty() {
            return Ok(());
        }
        let entries = letters.iter().enumerate().map(|(at, letter)| {
            let entry = DeleteMessageBatchRequestEntry::builder().id(at.to_string()).receipt_handle(&letter.0);
            entry.build().expect("it has an id and a receipt")
        });
        let request = self.sqs.delete_message_batch().queue_url(self.url(queue)).set_entries(Some(entries.collect()));
        request.send().await.map(drop).map_err(|error| QueueError::new("SQS", error))
    }
}
