#nullable enable
using System;

namespace P2PNet
{
    /// <summary>A JSON command that is being put together.</summary>
    internal sealed class Command
    {
        readonly Map members = new Map();

        public Command(string name)
        {
            Name = name;
            members.Add("cmd", name);
        }

        public string Name { get; }

        /// <summary>Starts the answer to a question, such as the event "call".</summary>
        public static Command AnswerTo(Value question) => new Command("answer").With("call", question["call"]);

        /// <summary>Adds a member, unless it is null.</summary>
        public Command With(string name, object? value)
        {
            if (value != null) members.Add(name, TreeWriter.Write(value));
            return this;
        }

        public Command WithAll(object? arguments)
        {
            if (arguments == null) return this;
            members.AddRange(TreeWriter.Write(arguments) as Map ?? throw new ArgumentException("expected an object or a dictionary", nameof(arguments)));
            return this;
        }

        /// <summary>Adds a value as CBOR, since JSON has no bytes, no NaN and no keys that are numbers.</summary>
        public Command WithValue(object? value) => With("value_cbor", CborWriter.Write(TreeWriter.Write(value)));

        /// <summary>Adds the payload of an event, a call or a provider. As in Go, bytes travel as they are.</summary>
        public Command WithPayload<T>(T payload) =>
            typeof(T) == typeof(byte[]) ? With("data_base64", payload as byte[] ?? Array.Empty<byte>()) : WithValue(payload);

        public override string ToString() => JsonWriter.Write(members);
    }
}
