#nullable enable
using System.Collections.Generic;

namespace P2PNet
{
    /// <summary>One object's variables, as the library has reported them, under this peer's writes that it has yet to answer.</summary>
    internal sealed class Variables
    {
        readonly NetWorld world;
        readonly ulong id;
        readonly Dictionary<string, Value> reported = new();

        // Without these, two steps of Set("hp", Get<int>("hp") - 1) in one frame would count as one.
        readonly Dictionary<string, (Value Value, Command Write)> unanswered = new();

        public Variables(NetWorld world, ulong id, Value e)
        {
            (this.world, this.id) = (world, id);
            foreach (var (key, shown) in e["vars"].Tree as Map ?? new Map())
            {
                string name = (string)key!;
                Store(name, Value.Exact(new Value(shown), e["vars_cbor"][name]));
            }
        }

        public Value Get(string name) => unanswered.TryGetValue(name, out var mine) ? mine.Value : reported.GetValueOrDefault(name);

        public void Store(string name, Value value) => reported[name] = value;

        public void Set(string name, object? value)
        {
            var copy = new Value(TreeWriter.Write(value));
            Command write = new Command("set").With("id", id).With("key", name).WithValue(copy);
            bool answered = false;
            world.Commands.Send(write, (answer, failure) =>
            {
                answered = true;
                if (unanswered.GetValueOrDefault(name).Write == write) unanswered.Remove(name);
                if (failure != null && !answer.IsNull) world.Commands.Report(answer);
            });
            if (!answered) unanswered[name] = (copy, write);
        }
    }
}
