import com.rabbitmq.client.*;
import java.net.ConnectException;
import java.nio.charset.StandardCharsets;

public class Worker {
    static void work(String job) throws Exception {
        if (job.equals("bad")) throw new IllegalArgumentException("the job is invalid");
        if (job.equals("down")) throw new ConnectException("the database is down");
        Thread.sleep(1000 * job.chars().filter(c -> c == '.').count());
        System.out.println("done " + job);
    }

    public static void main(String[] args) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(System.getenv("WORKQUEUE_URL"));
        Channel channel = factory.newConnection().createChannel();
        channel.basicQos(10);
        channel.basicConsume(System.getenv("WORKQUEUE_QUEUE"), false, new DefaultConsumer(channel) {
            @Override
            public void handleDelivery(String tag, Envelope envelope, AMQP.BasicProperties properties, byte[] body)
                    throws java.io.IOException {
                try {
                    work(new String(body, StandardCharsets.UTF_8));
                } catch (Exception error) {
                    System.out.println("failed: " + error.getMessage());
                    boolean requeue = error instanceof ConnectException;
                    channel.basicReject(envelope.getDeliveryTag(), requeue);
                    return;
                }
                channel.basicAck(envelope.getDeliveryTag(), false);
            }
        });
    }
}
