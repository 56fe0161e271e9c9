#nullable enable
using System;

namespace P2PNet
{
    /// <summary>
    /// Voice chat, for which the game is the sound card. Samples run from -1 to 1, at the options microphone-rate and
    /// speaker-rate, which are 48000 by default. An audio thread may write and read them, even after the session has ended.
    /// </summary>
    public sealed class Voice
    {
        readonly NativeSession native;
        readonly Commands commands;

        internal Voice(NativeSession native, Inbox inbox, Commands commands)
        {
            (this.native, this.commands) = (native, commands);
            inbox.On("speaking", e => Speaking?.Invoke(e["peer"].As<uint>(), e["on"].As<bool>()));
        }

        /// <summary>The peer with that id has started or stopped speaking.</summary>
        public event Action<uint, bool>? Speaking;

        /// <summary>Starts or stops sending this peer's voice. With the option vad set to ptt, it is the button of push-to-talk.</summary>
        public void Talk(bool on) => commands.Send(new Command("talk").With("on", on));

        /// <summary>Takes the microphone's next samples, in mono.</summary>
        public unsafe void WriteMicrophone(ReadOnlySpan<float> samples)
        {
            if (samples.IsEmpty) return;
            fixed (float* first = &Native.Start(samples)) NativeSession.Check(Native.p2pnet_write_microphone(native.Number, first, samples.Length));
        }

        /// <summary>Fills samples with the others' voices, in pairs of left and right. Call it at the pace of playback, in silence too.</summary>
        public unsafe void ReadSpeaker(Span<float> samples)
        {
            if (samples.IsEmpty) return;
            samples.Clear(); // the library leaves them alone once the session is closed
            fixed (float* first = samples) NativeSession.Check(Native.p2pnet_read_speaker(native.Number, first, samples.Length));
        }
    }
}
