#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

namespace P2PNet
{
    /// <summary>Sends commands, and matches their answers. Any thread may send, since an async handler may end on any.</summary>
    internal sealed class Commands
    {
        // The library runs these before "begin", while it holds back all that arrives.
        static readonly string[] Declarations = { "declare", "handle", "provide", "approve", "register" };

        readonly object gate = new object();
        readonly NativeSession native;
        readonly Action<P2PNetException> report;
        readonly Dictionary<long, Action<Value, P2PNetException?>> waiting = new();
        long lastRef;
        bool begun;
        P2PNetException? end;

        public Commands(NativeSession native, Inbox inbox)
        {
            this.native = native;
            report = inbox.Report;
            inbox.On("ok", e => Settle(e, null));
            inbox.On("command_error", e => Settle(e, new P2PNetException(e["message"].Text, e["reason"].Text)));
        }

        /// <summary>Ends the declarations, if that has not happened yet. It returns false while they fill the library's queue.</summary>
        public bool Begin()
        {
            lock (gate)
            {
                if (!begun) begun = Write(new Command("begin")) != Native.Full;
                return begun;
            }
        }

        /// <summary>Sends a command that nobody waits for. If it fails later, that is reported.</summary>
        public void Send(Command command)
        {
            Prepare(command);
            NativeSession.Check(Write(command));
        }

        /// <summary>Sends a command, and later calls done once: with its "ok", or with why there is none.</summary>
        public void Send(Command command, Action<Value, P2PNetException?> done)
        {
            Prepare(command);
            P2PNetException? over;
            lock (gate)
            {
                over = end;
                if (over == null)
                {
                    NativeSession.Check(Write(command.With("ref", ++lastRef)));
                    waiting[lastRef] = done;
                }
            }
            if (over != null) done(default, over);
        }

        /// <summary>
        /// Sends an answer, even if its handler has outlasted the session or has disposed of it.
        /// If the library cannot take it, the question expires there, and the asker is refused.
        /// </summary>
        public void Answer(Command answer) => Write(answer);

        public Task<Value> SendAsync(Command command) => SendAsync(command, ok => ok);

        public Task<T> SendAsync<T>(Command command, Func<Value, T> result)
        {
            // Without RunContinuationsAsynchronously, so that the code after an await runs inside Update.
            var answer = new TaskCompletionSource<T>();
            Send(command, (ok, failure) =>
            {
                try
                {
                    answer.SetResult(failure == null ? result(ok) : throw failure);
                }
                catch (Exception e) when (!answer.Task.IsCompleted)
                {
                    answer.SetException(e);
                }
            });
            return answer.Task;
        }

        /// <summary>Fails the commands that wait, and all later ones.</summary>
        public void End(P2PNetException why)
        {
            List<Action<Value, P2PNetException?>> unanswered;
            lock (gate)
            {
                end = why;
                unanswered = waiting.Values.ToList();
                waiting.Clear();
            }
            foreach (var done in unanswered) done(default, why);
        }

        /// <summary>Tells the game of a "command_error" that no task waits for.</summary>
        public void Report(Value e) => report(new P2PNetException($"{e["cmd"].Text}: {e["message"].Text}", e["reason"].Text));

        void Prepare(Command command)
        {
            native.ThrowIfDisposed();
            if (!Declarations.Contains(command.Name.Split(' ')[0]) && !Begin()) throw Native.Failure(Native.Full);
        }

        unsafe int Write(Command command)
        {
            fixed (byte* text = Native.ZeroTerminated(command.ToString())) return Native.p2pnet_send(native.Number, text);
        }

        void Settle(Value answer, P2PNetException? failure)
        {
            Action<Value, P2PNetException?>? done;
            lock (gate) waiting.Remove(answer["ref"].As<long>(), out done);
            if (done != null) done(answer, failure);
            else if (failure != null && answer["cmd"].Text != "begin") Report(answer); // "begin" fails only with the session, which says why
        }
    }
}
