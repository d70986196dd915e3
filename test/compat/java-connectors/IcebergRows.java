import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.hadoop.HadoopTables;

/** Prints the columns and the rows of the Iceberg table in each folder, as Iceberg's own reader sees them. */
public class IcebergRows {
  public static void main(String[] folders) {
    for (String folder : folders) {
      Table table = new HadoopTables(new Configuration()).load(folder);
      System.out.println(folder + "\t" + table.schema().asStruct());
      for (Record row : IcebergGenerics.read(table).build()) System.out.println(folder + "\t" + row);
    }
  }
}
