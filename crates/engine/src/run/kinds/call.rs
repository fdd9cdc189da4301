//! `call`: runs another workflow inside this run, in a scope of its own.

use flowstate_cel::{Budget, Map};

use super::Begun;
use crate::inputs::{MustCost, bind, check_value_bound};
use crate::plan::{Call, Output, Workflow};
use crate::run::Stepper;
use crate::run::failure::Failure;
use crate::run::state::{ActiveId, BlockId, Role};

const MAX_CALL_DEPTH: u32 = 8;

impl Stepper<'_> {
    pub(super) fn begin_call(&mut self, id: ActiveId, call: &Call) -> Begun {
        let callee = &self.plan[call.workflow];
        if callee.call_depth > MAX_CALL_DEPTH {
            return Err(Failure::internal(format!("calls are nested more than {MAX_CALL_DEPTH} deep")));
        }
        let arguments = self.evaluate_all(&call.arguments, &self.scope(id), |name| format!("argument {name:?}"))?;
        // Remember sensitive arguments before binding them, since a binding error may quote them. The defaults are
        // remembered after binding.
        self.state.remember_sensitive(&callee.inputs, &arguments);
        let vars = self.evaluate_vars(&callee.vars, &()).map_err(calling(callee))?;
        let inputs = self
            .counting_musts(|cost| bind(&callee.name, &callee.inputs, &arguments, cost))
            .map_err(|refusal| Failure::internal(refusal.0))
            .map_err(calling(callee))?;
        self.state.remember_sensitive(&callee.inputs, &inputs);
        // Resolve the callee's signal policies now, so that a subject that cannot be computed fails the call before any
        // step runs. The result is not kept: each gate resolves its policy again.
        let mut budget = Budget::default();
        let policies = callee.resolve_policies(&inputs, &mut budget);
        self.cost.set(self.cost.get() + budget.spent());
        policies.map_err(|refusal| calling(callee)(Failure::internal(refusal.0)))?;
        let size = inputs.measure().plus(vars.measure());
        let block = self.open_block(id, callee.steps, Role::Workflow { inputs, vars });
        self.charge_block(block, self.weigh(size, false));
        Ok(None)
    }

    pub(in crate::run) fn close_callee(&mut self, id: ActiveId, block: BlockId, call: &Call) {
        let callee = &self.plan[call.workflow];
        let result = match self.state.blocks[block].failure.take() {
            Some(failure) => Err(failure.within(format_args!("workflow {:?}", callee.name))),
            None => self.declared_outputs(block, callee).map_err(calling(callee)),
        };
        self.take_block(block);
        self.finish(id, result);
    }

    /// Evaluates the outputs of `workflow`, whose steps `block` has run.
    pub(in crate::run) fn declared_outputs(&self, block: BlockId, workflow: &Workflow) -> Result<Map, Failure> {
        let scope = self.block_scope(block);
        let evaluate = |Output { name, value, declared, must, sensitive }: &Output, cost: &MustCost| {
            let value = self.evaluate(value, &scope).map_err(|f| f.within(format_args!("output {name:?}")))?;
            let fitted = match (declared, must) {
                (Some(declared), _) => declared.fit_output(&value, cost),
                (None, Some(must)) => {
                    check_value_bound(&value).and_then(|()| must.check(&value, *sensitive, cost)).map(|()| value)
                }
                (None, None) => Ok(value),
            };
            Ok((name.clone(), fitted.map_err(|fault| Failure::internal(format!("output {name:?} {fault}")))?))
        };
        self.counting_musts(|cost| workflow.outputs.iter().map(|output| evaluate(output, cost)).collect())
    }

    fn counting_musts<T>(&self, check: impl FnOnce(&MustCost) -> T) -> T {
        let cost = MustCost::default();
        let verdict = check(&cost);
        self.cost.set(self.cost.get() + cost.units());
        verdict
    }
}

fn calling(callee: &Workflow) -> impl Fn(Failure) -> Failure {
    move |failure| failure.within(format_args!("calling {:?}", callee.name))
}
