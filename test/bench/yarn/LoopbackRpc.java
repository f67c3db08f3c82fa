import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.security.token.SecretManager;
import org.apache.hadoop.security.token.TokenIdentifier;
import org.apache.hadoop.yarn.ipc.HadoopYarnProtoRPC;

/**
 * A service's master listens on every interface, with no authentication and no setting for its
 * address. This keeps it to its node's address, which is the one that it gives to clients.
 */
public class LoopbackRpc extends HadoopYarnProtoRPC {
  @Override
  public Server getServer(
      Class protocol,
      Object instance,
      InetSocketAddress address,
      Configuration conf,
      SecretManager<? extends TokenIdentifier> secrets,
      int handlers,
      String portRangeKey) {
    var own = new InetSocketAddress(System.getenv("NM_HOST"), address.getPort());
    return super.getServer(protocol, instance, own, conf, secrets, handlers, portRangeKey);
  }
}
