#nullable enable
using System;
using System.Collections.Generic;
using System.Threading.Tasks;

namespace P2PNet
{
    /// <summary>Makes calls, and answers those that the game handles.</summary>
    internal sealed class Calls
    {
        readonly Inbox inbox;
        readonly Commands commands;
        readonly Dictionary<string, Action<Value>> handlers = new();

        public Calls(Inbox inbox, Commands commands)
        {
            (this.inbox, this.commands) = (inbox, commands);
            inbox.On("call", e => handlers.GetValueOrDefault(e["name"].Text)?.Invoke(e));
        }

        public Task<TAnswer> CallAsync<TAnswer>(string name, object? request, uint? peer, TimeSpan? timeout)
        {
            Command call = new Command("call").With("name", name).With("to", peer).With("timeout_ms", timeout?.TotalMilliseconds);
            return commands.SendAsync(request is byte[] bytes ? call.WithPayload(bytes) : call.WithValue(request), ok => ok.Payload.As<TAnswer>());
        }

        public void Handle<TRequest, TAnswer>(string name, Func<uint, TRequest, Task<TAnswer>> handler)
        {
            handlers[name] = e =>
            {
                uint from = e["from"].As<uint>();
                if (!inbox.TryRead(e.Payload, $"the call {name} from peer {from}", out TRequest request))
                {
                    commands.Answer(Refusal(e, "the request does not have the handler's type"));
                    return;
                }
                Task answering = AnswerAsync(e, () => handler(from, request));
                if (answering.IsCompleted) answering.GetAwaiter().GetResult();
                else answering.ContinueWith(inbox.Rethrow, TaskContinuationOptions.OnlyOnFaulted | TaskContinuationOptions.ExecuteSynchronously);
            };
            commands.Send(new Command("handle").With("name", name));
        }

        static Command Refusal(Value call, string text) => Command.AnswerTo(call).With("error", text);

        async Task AnswerAsync<TAnswer>(Value call, Func<Task<TAnswer>> handle)
        {
            try
            {
                commands.Answer(Command.AnswerTo(call).WithPayload(await handle()));
            }
            catch (RefusalException refusal)
            {
                commands.Answer(Refusal(call, refusal.Message));
            }
            catch
            {
                commands.Answer(Refusal(call, "the handler failed")); // the exception's text is not for other players
                throw;
            }
        }
    }
}
