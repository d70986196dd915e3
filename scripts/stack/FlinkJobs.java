import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/** Runs NAME.sql for each argument. A line of output is the name, 1 or -1, and a row, with tabs between. */
public class FlinkJobs {
  public static void main(String[] names) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
      for (Throwable cause = failure; cause != null; cause = cause.getCause()) System.out.println(cause);
      Runtime.getRuntime().halt(1);
    });
    List<TableResult> queries = new ArrayList<>();
    for (String name : names) {
      TableResult query = submit(Files.readString(Path.of(name + ".sql")));
      queries.add(query);
      new Thread(() -> query.collect().forEachRemaining(row -> print(name, row))).start();
    }
    for (TableResult query : queries) {
      while (query.getJobClient().orElseThrow().getJobStatus().get() != JobStatus.RUNNING) Thread.sleep(50);
    }
    System.out.println("running");
  }

  static TableResult submit(String script) {
    Configuration settings = new Configuration();
    for (String key : List.of("rest.address", "rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host")) {
      settings.setString(key, "127.0.0.1");
    }
    settings.setString("parallelism.default", "1");
    settings.setString("table.local-time-zone", "UTC");
    settings.setString("taskmanager.memory.network.min", "8m");
    settings.setString("taskmanager.memory.network.max", "8m");
    TableEnvironment tables = TableEnvironment.create(settings);
    TableResult result = null;
    for (String statement : script.strip().split(";\\s*")) {
      // SET belongs to Flink's SQL client, and executeSql refuses it.
      String[] quoted = statement.split("'");
      if (statement.startsWith("SET ")) tables.getConfig().set(quoted[1], quoted[3]);
      else result = tables.executeSql(statement);
    }
    return result;
  }

  static void print(String name, Row row) {
    boolean adds = row.getKind() == RowKind.INSERT || row.getKind() == RowKind.UPDATE_AFTER;
    StringJoiner columns = new StringJoiner("|");
    for (int at = 0; at < row.getArity(); at++) columns.add(String.valueOf(row.getField(at)));
    System.out.println(name + "\t" + (adds ? 1 : -1) + "\t" + columns);
  }
}
