import java.io.BufferedReader;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;

/**
 * HBase's own client behind a line protocol, so that tests judge orcaferry by code that it does not
 * share. Each command is answered by its lines and then {@code ok}, or by one line {@code error
 * MESSAGE}. Rows, qualifiers and values are in hex, with {@code -} for empty.
 *
 * <pre>
 * dump TABLE                        lines of: ROW FAMILY QUALIFIER TIMESTAMP VALUE
 * get TABLE ROW...                  the same, by a Get for each row
 * put TABLE ROW FAMILY QUALIFIER TIMESTAMP VALUE
 * delete TABLE ROW [FAMILY QUALIFIER]
 * create TABLE FAMILY[,FAMILY] [KEY=VALUE...] [table.KEY=VALUE...]
 * describe TABLE                    lines of: family NAME KEY=VALUE..., and: region START
 * split TABLE ROW
 * move|flush|compact|disable|enable|drop TABLE
 * list FOLDER                       the files below a folder of HDFS
 * inspect FILE                      what HBase's own checker says of an HFile
 * bytes TYPE NUMBER                 what Bytes.toBytes makes of it
 * </pre>
 */
public final class Client {
  private Client() {}

  public static void main(String[] args) throws IOException, InterruptedException {
    Configuration conf = HBaseConfiguration.create();
    // Notices quickly that a procedure has ended, and still outlasts a region server's recovery.
    conf.setInt("hbase.client.pause", 40);
    conf.setInt("hbase.client.retries.number", 22);
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    Writer out = new BufferedWriter(new OutputStreamWriter(System.out, StandardCharsets.UTF_8));
    try (Connection hbase = ConnectionFactory.createConnection(conf);
        Admin admin = hbase.getAdmin()) {
      for (String line = in.readLine(); line != null; line = in.readLine()) {
        out.write(answer(admin, List.of(line.strip().split("\\s+"))));
        out.flush();
      }
    }
  }

  private static String answer(Admin admin, List<String> words) throws InterruptedException {
    StringBuilder lines = new StringBuilder();
    try {
      if (words.size() < 2) {
        throw new IllegalArgumentException("expected a command and a table");
      }
      Hdfs hdfs = new Hdfs(admin.getConfiguration());
      List<String> args = words.subList(2, words.size());
      switch (words.get(0)) {
        case "list" -> hdfs.list(words.get(1), lines);
        case "bytes" -> lines.append(Forms.of(words.get(1), words.get(2))).append('\n');
        case "inspect" -> hdfs.inspect(words.get(1), lines);
        default -> run(admin, words.get(0), TableName.valueOf(words.get(1)), args, lines);
      }
      return lines.append("ok\n").toString();
    } catch (IOException | RuntimeException failure) {
      return "error " + failure.toString().replaceAll("\\s+", " ") + "\n";
    }
  }

  private static void run(
      Admin admin, String verb, TableName table, List<String> args, StringBuilder out)
      throws IOException, InterruptedException {
    Cells cells = new Cells(admin.getConnection(), table);
    Schema schema = new Schema(admin, table);
    Regions regions = new Regions(admin, table);
    if (verb.equals("create") && !args.isEmpty()) {
      schema.create(args.get(0).split(","), args.subList(1, args.size()));
      return;
    }
    if (verb.equals("get")) {
      cells.get(args, out);
      return;
    }
    switch (verb + "/" + args.size()) {
      case "dump/0" -> cells.dump(out);
      case "put/5" -> cells.put(args);
      case "delete/1", "delete/3" -> cells.delete(args);
      case "describe/0" -> schema.describe(out);
      case "drop/0" -> schema.drop();
      case "disable/0" -> admin.disableTable(table);
      case "enable/0" -> admin.enableTable(table);
      case "flush/0" -> admin.flush(table);
      case "split/1" -> regions.split(Hex.parse(args.get(0)));
      case "move/0" -> regions.move();
      case "compact/0" -> new Compaction(admin, table).run();
      default -> throw new IllegalArgumentException(
          "no command " + verb + " takes a table and " + args.size() + " more arguments");
    }
  }
}
