import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.StringReader;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;

/** Answers each question in the first file with the real classes, and writes the answers to the second. */
public class Reference {
  static final ObjectMapper JSON = JsonMapper.builder().enable(JsonWriteFeature.ESCAPE_NON_ASCII).build();

  public static void main(String[] args) throws Exception {
    TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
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
    Schema schema = schema(question.path("schema"));
    Object value = value(schema, question.path("value"));
    return switch (question.get("ask").asText()) {
      case "toString" -> value.toString();
      case "convert" -> convert(question, schema, value);
      case "transform" -> transform(question, schema, value);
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
    return Class.forName("org.apache.kafka.connect." + question.get("plugin").asText()).getConstructor().newInstance();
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

  @SuppressWarnings("unchecked")
  static Object transform(JsonNode question, Schema schema, Object value) throws Exception {
    Transformation<SourceRecord> transform = (Transformation<SourceRecord>) plugin(question);
    transform.configure(config(question));
    SourceRecord result = transform.apply(new SourceRecord(null, null, question.get("topic").asText(), schema, value));
    byte[] bytes = EXACT_JSON.fromConnectData("topic", result.valueSchema(), result.value());
    return Arrays.asList(result.topic(), bytes == null ? null : new String(bytes, "UTF-8"));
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
      case "bytes" -> Base64.getDecoder().decode(text);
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
