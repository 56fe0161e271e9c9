#nullable enable
using System;
using System.Collections.Generic;

namespace P2PNet
{
    /// <summary>Some state that a late joiner needs. It is typed like a payload.</summary>
    public interface ISnapshotProvider<T>
    {
        /// <summary>
        /// Returns the state as a peer may see it. For peer 0 that is all of it, for a saved game or the next host. It is
        /// called once when the provider is added, and on a host for each joiner, once a second, and on leaving.
        /// </summary>
        T Save(uint peer);

        /// <summary>Replaces the state with what the host saved. It comes again after a change of host.</summary>
        void Load(T state);
    }

    /// <summary>Some state that a late joiner needs, in the game's own format, like p2pnet.Provider in Go.</summary>
    public interface ISnapshotProvider : ISnapshotProvider<byte[]> { }

    /// <summary>Answers the events "save" and "load" from the game's providers.</summary>
    internal sealed class Providers
    {
        readonly Inbox inbox;
        readonly Commands commands;
        readonly Dictionary<string, (Func<Command, uint, Command> AddState, Action<Value> Load)> all = new();

        public Providers(Inbox inbox, Commands commands)
        {
            (this.inbox, this.commands) = (inbox, commands);
            inbox.On("save", Save);
            inbox.On("load", e =>
            {
                if (all.TryGetValue(e["name"].Text, out var provider)) provider.Load(e.Payload);
            });
        }

        public void Add<T>(string name, ISnapshotProvider<T> provider)
        {
            if (all.ContainsKey(name)) throw new ArgumentException($"there is a provider called {name} already", nameof(name));
            Command AddState(Command command, uint peer) => command.WithPayload(provider.Save(peer));
            void Load(Value payload)
            {
                if (inbox.TryRead(payload, $"the state {name}", out T state)) provider.Load(state);
            }
            commands.Send(AddState(new Command("provide").With("name", name).With("ask", true), 0));
            all[name] = (AddState, Load);
        }

        /// <summary>Gives the library the latest states, since it cannot ask for them once the session is closed.</summary>
        public void SaveForHeir()
        {
            foreach (var (name, provider) in all) commands.Send(provider.AddState(new Command("provide").With("name", name), 0));
        }

        void Save(Value e)
        {
            if (!all.TryGetValue(e["name"].Text, out var provider)) return;
            Command answer = Command.AnswerTo(e).With("error", "the provider failed");
            try
            {
                answer = provider.AddState(Command.AnswerTo(e), e["full"].As<bool>() ? 0 : e["peer"].As<uint>());
            }
            finally
            {
                commands.Answer(answer);
            }
        }
    }
}
