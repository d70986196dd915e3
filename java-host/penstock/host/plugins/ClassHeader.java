package penstock.host.plugins;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.reflect.Modifier;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;

/** The start of a class file (JVM specification, 4.1). Reading it is far cheaper than loading the class. */
record ClassHeader(String name, boolean isPublicAndConcrete, List<String> supertypes) {
  private static final int BEFORE_CONSTANT_POOL = 8;

  /** Throws a RuntimeException if the bytes are not a class file. */
  static ClassHeader parse(byte[] file) {
    ByteBuffer in = ByteBuffer.wrap(file).position(BEFORE_CONSTANT_POOL);
    int[] constants = readConstantPositions(in);
    IntFunction<String> className = index -> {
      int text = constants[in.getChar(constants[index])];
      return new String(file, text + 2, in.getChar(text), UTF_8).replace('/', '.');
    };
    int flags = in.getChar();
    String name = className.apply(in.getChar());
    List<String> supertypes = new ArrayList<>();
    int superclass = in.getChar();
    if (superclass != 0) supertypes.add(className.apply(superclass));
    for (int interfaces = in.getChar(); interfaces > 0; interfaces--) supertypes.add(className.apply(in.getChar()));
    supertypes.removeIf(supertype -> supertype.startsWith("java."));
    return new ClassHeader(name, Modifier.isPublic(flags) && !Modifier.isAbstract(flags), supertypes);
  }

  /** Where each constant begins, after its tag. */
  private static int[] readConstantPositions(ByteBuffer in) {
    int[] positions = new int[in.getChar()];
    for (int index = 1; index < positions.length; index++) {
      int tag = in.get();
      positions[index] = in.position();
      int length = switch (tag) {
        case 1 -> in.getChar();
        case 7, 8, 16, 19, 20 -> 2;
        case 15 -> 3;
        case 5, 6 -> 8;
        default -> 4;
      };
      in.position(in.position() + length);
      // A long or a double takes two indexes.
      if (tag == 5 || tag == 6) index++;
    }
    return positions;
  }
}
