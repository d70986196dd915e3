import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.StringReader;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.text.ParsePosition;
import java.text.SimpleDateFormat;
import java.util.*;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.common.Configurable;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.header.Header;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.core.config.Configurator;

/** Answers each question in the first file with the real classes, and writes the answers to the second. */
public class Reference {
  static final ObjectMapper JSON = JsonMapper.builder().enable(JsonWriteFeature.ESCAPE_NON_ASCII).build();

  /** Debezium holds bytes in a ByteBuffer. */
  static boolean wrapsBytes;

  public static void main(String[] args) throws Exception {
    TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
    Locale.setDefault(Locale.US);
    Configurator.setRootLevel(Level.OFF);
    try (var questions = Files.newBufferedReader(Path.of(args[0]));
        var answers = Files.newBufferedWriter(Path.of(args[1]))) {
      for (String line; (line = questions.readLine()) != null; ) {
        JsonNode question = JSON.readTree(line);
        Object answer;
        try {
          answer = answer(question);
        } catch (RuntimeException error) {
          answer = Map.of("error", error.toString());
        }
        answers.write(JSON.writeValueAsString(answer) + "\n");
      }
    }
  }

  static Object answer(JsonNode question) throws Exception {
    wrapsBytes = question.path("wrapsBytes").asBoolean();
    Schema schema = schema(question.path("schema"));
    Object value = value(schema, question.path("value"));
    return switch (question.get("ask").asText()) {
      case "toString" -> value.toString();
      case "convert" -> convert(question, schema, value);
      case "read" -> read(question);
      case "transform" -> transform(question, schema, value);
      case "definition" -> definition(question);
      case "formatDate" -> dateFormat(question).format(new Date((Long) value));
      case "parseDate" -> {
        Date date = dateFormat(question).parse((String) value, new ParsePosition(0));
        yield date == null ? null : String.valueOf(date.getTime());
      }
      case "match" -> match(question);
      case "keyOrder" -> {
        Map<String, Object> map = new HashMap<>();
        for (JsonNode key : question.get("keys")) map.put(key.asText(), null);
        yield map.keySet();
      }
      case "properties" -> {
        Properties properties = new Properties();
        properties.load(new StringReader(question.get("text").asText()));
        yield Map.of("entries", properties);
      }
      default -> throw new Exception("Unknown question " + question);
    };
  }

  static Object plugin(JsonNode question) throws Exception {
    return Class.forName(question.get("plugin").asText()).getConstructor().newInstance();
  }

  static Map<String, String> config(JsonNode question) {
    Map<String, String> config = new HashMap<>(Map.of("converter.type", "value"));
    question.get("config").properties().forEach(entry -> config.put(entry.getKey(), entry.getValue().asText()));
    return config;
  }

  /** The bytes as Latin-1, which keeps them exact and readable. */
  static String convert(JsonNode question, Schema schema, Object value) throws Exception {
    HeaderConverter converter = (HeaderConverter) plugin(question);
    converter.configure(config(question));
    byte[] bytes = converter.fromConnectHeader("topic", "header", schema, value);
    return bytes == null ? null : new String(bytes, "ISO-8859-1");
  }

  static final JsonConverter EXACT_JSON = new JsonConverter();

  static {
    EXACT_JSON.configure(Map.of("replace.null.with.default", "false"), false);
  }

  static String json(Schema schema, Object value) throws Exception {
    byte[] bytes = EXACT_JSON.fromConnectData("topic", schema, value);
    return bytes == null ? null : new String(bytes, "UTF-8");
  }

  /** What was read, as the converter writes it again and as JSON with its schema. */
  static Object read(JsonNode question) throws Exception {
    HeaderConverter converter = (HeaderConverter) plugin(question);
    converter.configure(config(question));
    String text = question.get("bytes").textValue();
    SchemaAndValue result = converter.toConnectHeader("topic", "header", text == null ? null : text.getBytes("ISO-8859-1"));
    Schema schema = isComplete(result.schema()) ? result.schema() : null;
    return Arrays.asList(convert(question, schema, result.value()), json(schema, result.value()));
  }

  /** A guessed list or map of mixed types has a schema that lacks its parts. Penstock gives it none. */
  static boolean isComplete(Schema schema) {
    if (schema == null) return false;
    if (schema.type() == Schema.Type.MAP && !isComplete(schema.keySchema())) return false;
    return (schema.type() != Schema.Type.MAP && schema.type() != Schema.Type.ARRAY) || isComplete(schema.valueSchema());
  }

  @SuppressWarnings("unchecked")
  static Object transform(JsonNode question, Schema schema, Object value) throws Exception {
    Schema keySchema = schema(question.path("keySchema"));
    SourceRecord record = new SourceRecord(
        null,
        null,
        question.get("topic").asText(),
        question.hasNonNull("partition") ? question.get("partition").asInt() : null,
        keySchema,
        value(keySchema, question.path("key")),
        schema,
        value,
        question.hasNonNull("timestamp") ? question.get("timestamp").asLong() : null);
    for (JsonNode header : question.path("headers")) {
      Schema headerSchema = schema(header.path("schema"));
      record.headers().add(header.get("key").asText(), value(headerSchema, header.path("value")), headerSchema);
    }
    Object plugin = plugin(question);
    ((Configurable) plugin).configure(config(question));
    if (plugin instanceof Predicate) return ((Predicate<SourceRecord>) plugin).test(record);
    SourceRecord result = ((Transformation<SourceRecord>) plugin).apply(record);
    if (result == null) return null;
    List<Object> headers = new ArrayList<>();
    for (Header header : result.headers()) headers.add(Arrays.asList(header.key(), json(header.schema(), header.value())));
    return Arrays.asList(
        result.topic(),
        result.kafkaPartition(),
        result.timestamp(),
        json(result.keySchema(), result.key()),
        json(result.valueSchema(), result.value()),
        headers);
  }

  static Object definition(JsonNode question) throws Exception {
    Object plugin = plugin(question);
    List<Object> keys = new ArrayList<>();
    for (ConfigDef.ConfigKey key : ((ConfigDef) plugin.getClass().getMethod("config").invoke(plugin)).configKeys().values()) {
      String fallback = key.hasDefault() ? ConfigDef.convertToString(key.defaultValue, key.type) : "(required)";
      keys.add(Arrays.asList(key.name, key.type, fallback, key.importance, key.group));
    }
    return keys;
  }

  static SimpleDateFormat dateFormat(JsonNode question) {
    return new SimpleDateFormat(question.get("pattern").asText());
  }

  static Object match(JsonNode question) {
    int flags = question.get("ignoreCase").asBoolean() ? Pattern.CASE_INSENSITIVE : 0;
    Pattern pattern = Pattern.compile(question.get("pattern").asText(), flags);
    List<List<String>> results = new ArrayList<>();
    for (JsonNode input : question.get("inputs")) {
      Matcher matcher = pattern.matcher(input.asText());
      List<String> groups = matcher.matches() ? new ArrayList<>() : null;
      for (int group = 1; groups != null && group <= matcher.groupCount(); group++) {
        groups.add(Objects.toString(matcher.group(group), ""));
      }
      results.add(groups);
    }
    return results;
  }

  static Schema schema(JsonNode node) {
    if (!node.isObject()) return null;
    Schema bare = schema(node, null);
    return node.has("defaultValue") ? schema(node, value(bare, node.get("defaultValue"))) : bare;
  }

  static Schema schema(JsonNode node, Object defaultValue) {
    Schema.Type type = Schema.Type.valueOf(node.get("type").asText().toUpperCase(Locale.ROOT));
    Map<String, String> parameters = new LinkedHashMap<>();
    for (JsonNode pair : node.path("parameters")) parameters.put(pair.get(0).asText(), pair.get(1).asText());
    List<Field> fields = new ArrayList<>();
    for (JsonNode field : node.path("fields")) {
      fields.add(new Field(field.get("name").asText(), fields.size(), schema(field.get("schema"))));
    }
    return new ConnectSchema(
        type,
        node.get("optional").asBoolean(),
        defaultValue,
        node.path("name").textValue(),
        node.has("version") ? node.get("version").asInt() : null,
        node.path("doc").textValue(),
        parameters.isEmpty() ? null : parameters,
        type == Schema.Type.STRUCT ? fields : null,
        schema(node.path("keys")),
        schema(node.path(type == Schema.Type.ARRAY ? "items" : "values")));
  }

  /** A value comes as [tag, content]. */
  static Object value(Schema schema, JsonNode node) {
    if (!node.isArray()) return null;
    JsonNode content = node.get(1);
    String text = content.asText();
    return switch (node.get(0).asText()) {
      case "boolean" -> content.asBoolean();
      case "int8" -> Byte.valueOf(text);
      case "int16" -> Short.valueOf(text);
      case "int32" -> Integer.valueOf(text);
      case "int64" -> Long.valueOf(text);
      case "float32" -> Float.valueOf((float) Double.longBitsToDouble(Long.parseLong(text)));
      case "float64" -> Double.valueOf(Double.longBitsToDouble(Long.parseLong(text)));
      case "bytes" -> {
        byte[] bytes = Base64.getDecoder().decode(text);
        yield wrapsBytes ? ByteBuffer.wrap(bytes) : bytes;
      }
      case "decimal" -> new BigDecimal(new BigInteger(text), node.get(2).asInt());
      case "date" -> new Date(Long.parseLong(text));
      case "array" -> {
        List<Object> list = new ArrayList<>();
        for (JsonNode item : content) list.add(value(schema == null ? null : schema.valueSchema(), item));
        yield list;
      }
      case "map" -> {
        Map<Object, Object> map = new LinkedHashMap<>();
        for (JsonNode pair : content) {
          map.put(
              value(schema == null ? null : schema.keySchema(), pair.get(0)),
              value(schema == null ? null : schema.valueSchema(), pair.get(1)));
        }
        yield map;
      }
      case "struct" -> {
        Struct struct = new Struct(schema);
        for (Field field : schema.fields()) struct.put(field, value(field.schema(), content.get(field.index())));
        yield struct;
      }
      default -> text;
    };
  }
}
