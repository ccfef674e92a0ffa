import io.netty.channel.epoll.Epoll;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.redisson.config.TransportMode;

/** Redisson's clients, from {@code single=URL}, {@code replicated=PRIMARY,REPLICA} or {@code cluster=URL,...}. */
final class Clients {
    private static final Map<String, RedissonClient> SHARED = new ConcurrentHashMap<>();

    private Clients() {}

    static RedissonClient shared(String servers) {
        return SHARED.computeIfAbsent(servers, Clients::connect);
    }

    static RedissonClient connect(String servers) {
        String[] words = servers.split("[=,]");
        String[] urls = Arrays.copyOfRange(words, 1, words.length);
        Config config = new Config().setTransportMode(Epoll.isAvailable() ? TransportMode.EPOLL : TransportMode.NIO);
        switch (words[0]) {
            case "single" -> config.useSingleServer().setAddress(urls[0]);
            case "replicated" -> config.useMasterSlaveServers().setMasterAddress(urls[0]).addSlaveAddress(urls[1]);
            case "cluster" -> config.useClusterServers().addNodeAddress(urls);
            default -> throw new IllegalArgumentException("no such deployment: " + words[0]);
        }
        return Redisson.create(config);
    }
}
