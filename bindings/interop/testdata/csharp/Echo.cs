public enum Team : byte { Red, Blue }

public sealed record Item(string Name, ushort Count);

public class Base
{
    public bool Flag;
}

/// <summary>The twin of everything in payload_test.go.</summary>
public sealed class Everything : Base
{
    public sbyte Small;
    public long Least;
    public ulong Most;
    public float Single;
    public double[]? Reals;
    public string? Text { get; set; }
    public byte[]? Bytes { get; private set; }
    public sbyte[]? Signed;
    public Team Team;
    public int? Absent, Present;
    public Vector3 Where;
    public List<Item>? Items;
    public Dictionary<int, string>? ByNumber;
    public Dictionary<string, List<int>>? ByName;
    public TimeSpan Span;
    public DateTime When;
    [PayloadKey("n")] public int Renamed;
    [PayloadKey(7)] public int Numbered { get; set; }

    // None of these travels.
    [NonSerialized] public int Local = 1;
    public int Computed => Local + Hidden;
    int Hidden { get; } = 2;
}

/// <summary>Answers the calls of payload_test.go with what it has decoded.</summary>
static class Echo
{
    public static void Run(string code)
    {
        Session session = Track(Session.Join(code, Loopback("C#")));
        session.Handle<Everything, Everything>("everything", (_, value) => value);
        session.Handle<Hit, Hit>("hit", (_, value) => value);
        session.Handle<Value, Value>("any", (_, value) => value);
        session.Handle<byte[], byte[]>("bytes", (_, value) => value);
        Until("the host to end the session", () => session.IsClosed);
        Errors.RemoveAll(error => error.Reason == "bad_payload");
        Finish();
    }
}

namespace System.Runtime.CompilerServices
{
    // Records need it, and netstandard2.1 lacks it.
    static class IsExternalInit { }
}
