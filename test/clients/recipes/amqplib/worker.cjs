const amqp = require("amqplib");
const { setTimeout: sleep } = require("node:timers/promises");

class DatabaseDown extends Error {}

async function work(job) {
  if (job === "bad") throw new Error("the job is invalid");
  if (job === "down") throw new DatabaseDown("the database is down");
  await sleep(1000 * (job.split(".").length - 1));
  console.log("done", job);
}

async function main() {
  const connection = await amqp.connect(process.env.WORKQUEUE_URL);
  const channel = await connection.createChannel();
  await channel.prefetch(10);
  await channel.consume(process.env.WORKQUEUE_QUEUE, async (message) => {
    if (message === null) throw new Error("the broker cancelled the consumer");
    try {
      await work(message.content.toString());
    } catch (error) {
      console.log("failed:", error.message);
      const requeue = error instanceof DatabaseDown;
      channel.reject(message, requeue);
      return;
    }
    channel.ack(message);
  });
}

main();
