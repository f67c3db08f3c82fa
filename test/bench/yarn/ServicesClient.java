import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Executors;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.service.client.ServiceClient;
import org.apache.hadoop.yarn.service.utils.ServiceApiUtil;

/** Takes a command a line, and answers each with a line: "ok", or what went wrong. */
public class ServicesClient {
  public static void main(String[] args) throws Exception {
    // ServiceClient prints messages of its own.
    var answers = System.out;
    System.setOut(System.err);

    var client = new ServiceClient();
    client.init(new YarnConfiguration());
    client.start();

    // A call can retry for minutes. This thread stays free, to see the benchmark end however it does.
    var worker = Executors.newSingleThreadExecutor();
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      var command = line.split("\t");
      worker.execute(() -> answers.println(answer(client, command)));
    }
    Runtime.getRuntime().halt(0);
  }

  private static String answer(ServiceClient client, String[] command) {
    try {
      switch (command[0]) {
        case "ping" -> client.getYarnClient().getYarnClusterMetrics();
        case "create" -> client.actionCreate(ServiceApiUtil.jsonSerDeser.fromJson(command[1]));
        case "flex" ->
            client.flexByRestService(
                command[1], new HashMap<>(Map.of(command[2], Long.valueOf(command[3]))));
        case "stop" -> client.actionStop(command[1], false);
        default -> throw new IllegalArgumentException(command[0]);
      }
      return "ok";
    } catch (Throwable error) {
      error.printStackTrace();
      return error.toString().replace('\n', ' ');
    }
  }
}
