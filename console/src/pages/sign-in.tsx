// What a browser that is not signed in sees, and who it is once it is.

import type { GetSignInResponse, SignedIn } from "../gen/flowstate/v1/sign_in_pb";
import { useAction } from "../parts/action";
import { Input, textOf } from "../parts/dialog";
import { Heading } from "../parts/page";
import { Empty, Problem } from "../parts/text";
import { startSignIn } from "../session";
import { forgetToken, keepToken, signIn } from "../token";
import { visible } from "../visible";
import { who } from "../words";

async function tryToken(token: string) {
  const isWord = /^[!-~]+$/.test(token);
  const answer = isWord ? await signIn.getSignIn({}, { headers: { Authorization: `Bearer ${token}` } }) : undefined;
  if (!answer?.caller) throw new Error("that token is not valid here; check that it is whole and has not expired");
  keepToken(token);
  location.reload();
}

export function SignInPage({ session, problem }: { session: GetSignInResponse; problem?: string }) {
  const action = useAction();
  if (!session.servesTeam) {
    return (
      <main class="gate-page">
        <Heading title="This browser is not signed in" />
        <Empty title="The console can approve and grant, so it needs your token.">
          <p>
            Run <code>flow open</code> in a terminal on this machine.
          </p>
        </Empty>
      </main>
    );
  }
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const token = textOf(new FormData(event.currentTarget as HTMLFormElement), "token").trim();
    action.run(() => tryToken(token));
  };
  return (
    <main class="gate-page sign-in">
      <Heading title="Sign in to Flowstate" />
      <Problem text={action.error ?? problem} />
      {session.providers.map((provider) => (
        <button key={provider} type="button" class="primary" onClick={() => action.run(() => startSignIn(provider))}>
          Sign in with {visible(provider)}
        </button>
      ))}
      <form class="card" onSubmit={submit}>
        <Input label="Token" name="token" hint="Whoever runs this server can create one for you." required isSecret />
        <button type="submit" class={session.providers.length ? undefined : "primary"} aria-disabled={action.isBusy}>
          Sign in with a token
        </button>
      </form>
    </main>
  );
}

export function Account({ caller: { principal, role, tenant } }: { caller: SignedIn }) {
  const signOut = () => {
    forgetToken();
    location.reload();
  };
  return (
    <footer class="account">
      <p>{visible(who(principal))}</p>
      <p class="quiet">{tenant ? `${role} in ${tenant}` : role}</p>
      <button type="button" onClick={signOut}>
        Sign out
      </button>
    </footer>
  );
}
