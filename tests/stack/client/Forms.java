import java.math.BigDecimal;
import org.apache.hadoop.hbase.util.Bytes;

/** The bytes that an application gets from {@link Bytes}. */
final class Forms {
  private Forms() {}

  static String of(String type, String number) {
    return Bytes.toHex(bytes(type, number));
  }

  private static byte[] bytes(String type, String number) {
    return switch (type) {
      case "boolean" -> Bytes.toBytes(!number.equals("0"));
      case "short" -> Bytes.toBytes(Short.parseShort(number));
      case "int" -> Bytes.toBytes(Integer.parseInt(number));
      case "long" -> Bytes.toBytes(Long.parseLong(number));
      case "float" -> Bytes.toBytes(Float.parseFloat(number));
      case "double" -> Bytes.toBytes(Double.parseDouble(number));
      case "decimal" -> Bytes.toBytes(new BigDecimal(number));
      default -> throw new IllegalArgumentException("no such type: " + type);
    };
  }
}
